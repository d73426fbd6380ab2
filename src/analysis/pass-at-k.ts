import { mean } from "../formats/numbers.ts";
import { groupBy, missingOf, type Sample } from "./trials.ts";

/** By k, from 1 to the number of repeats. Null while a trial is missing. */
type ByK = Record<string, number> | null;

/**
 * The chance that at least one of k runs resolves a task, and that all k do. Each is the mean over all sets of k of a
 * task's n runs, which is unbiased (Chen et al., 2021), where 1 - (1 - rate)^k and rate^k are not.
 */
export function passAtK(sample: Sample): { pass_at_k: ByK; pass_all_k: ByK } {
  if (missingOf(sample) > 0) return { pass_at_k: null, pass_all_k: null };
  const { repeats } = sample;
  const passes = [...groupBy(sample.trials, ({ task }) => task).values()].map(
    (runs) => runs.filter(({ resolved }) => resolved).length,
  );
  const noneOf = meanChanceOfAll(
    passes.map((count) => repeats - count),
    repeats,
  );
  const byK = (chances: number[]) => Object.fromEntries(chances.map((chance, index) => [index + 1, chance]));
  return { pass_at_k: byK(noneOf.map((chance) => 1 - chance)), pass_all_k: byK(meanChanceOfAll(passes, repeats)) };
}

/** For each k, the mean of C(count, k) / C(n, k). It is built up as a product, since the binomials would overflow. */
function meanChanceOfAll(counts: readonly number[], n: number): number[] {
  let chances = counts.map(() => 1);
  return Array.from({ length: n }, (_, drawn) => {
    chances = chances.map((chance, task) => (chance * Math.max(0, (counts[task] ?? 0) - drawn)) / (n - drawn));
    return mean(chances);
  });
}
