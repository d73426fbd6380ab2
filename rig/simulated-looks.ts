import { type Differences, intervalOf, testOf } from "../src/analysis/differences.ts";
import { ALPHA, boundedInterval, type Interval, wilson } from "../src/analysis/intervals.ts";
import { intervalLevel, judge } from "../src/analysis/looks.ts";
import { lookingAt } from "../src/analysis/savings.ts";
import { isSettled, lookSizes } from "../src/formats/look.ts";
import { mean, sum } from "../src/formats/numbers.ts";
import { type Random, seeded, times } from "./simulated.ts";

/** One run's mean verdicts, in the order of its tasks. */
type Verdicts = { baseline: number[]; arms: number[][] };

export interface LooksCase {
  name: string;
  tasks: number;
  looks?: number;
  repeats?: number;
  margin?: number;
  /** The true rates. Every arm has the same. */
  truth: { arm: number; baseline: number };
  draw(random: Random): Verdicts;
}

type TrueRates = [baseline: number, arm: number];

/** Each task is, with the chance `shared`, equally hard for all arms, which makes their verdicts agree as real ones do. */
function synthetic(
  name: string,
  tasks: number,
  rates: TrueRates,
  more: { arms?: number; shared?: number } & Partial<LooksCase> = {},
): LooksCase {
  const { arms = 1, shared = 0.65, repeats = 1 } = more;
  const [baseline, arm] = rates;
  const draw = (random: Random) => {
    const hardness = times(tasks, () => (random() < shared ? random() : undefined));
    const verdicts = (rate: number) =>
      hardness.map((hard) => sum(times(repeats, () => Number((hard ?? random()) < rate))) / repeats);
    return { baseline: verdicts(baseline), arms: times(arms, () => verdicts(arm)) };
  };
  return { name, tasks, truth: { arm, baseline }, draw, ...more };
}

/** In each of these, any difference that is claimed is false. */
export const EQUAL_ARMS: LooksCase[] = [
  synthetic("Equal arms at 70%", 500, [0.7, 0.7]),
  synthetic("Equal arms at 70%", 100, [0.7, 0.7]),
  synthetic("Equal arms at 50%, independent", 20, [0.5, 0.5], { shared: 0 }),
  synthetic("Equal arms at 3%", 500, [0.03, 0.03], { shared: 0 }),
  synthetic("Equal arms at 97%", 100, [0.97, 0.97], { shared: 0 }),
  synthetic("Four equal arms, three comparisons", 200, [0.6, 0.6], { arms: 3, shared: 0 }),
  synthetic("Equal arms, 20 looks", 200, [0.6, 0.6], { looks: 20, shared: 0 }),
  synthetic("Equal arms, three repeats", 100, [0.7, 0.7], { repeats: 3 }),
  synthetic("Equal arms, three repeats", 20, [0.7, 0.7], { repeats: 3 }),
];

/** In each of these, the arm is exactly at its margin, so non-inferiority is false. */
export const AT_THE_MARGIN: LooksCase[] = [
  synthetic("70% and 60%", 500, [0.7, 0.6], { margin: 0.1 }),
  synthetic("70% and 60%", 100, [0.7, 0.6], { margin: 0.1 }),
  synthetic("70% and 50%", 20, [0.7, 0.5], { margin: 0.2 }),
  synthetic("99% and 94%", 200, [0.99, 0.94], { margin: 0.05 }),
  synthetic("11% and 1%", 100, [0.11, 0.01], { margin: 0.1 }),
  synthetic("70% and 60%, never better on a task", 100, [0.7, 0.6], { margin: 0.1, shared: 1 }),
  synthetic("70% and 60%, three comparisons", 200, [0.7, 0.6], { margin: 0.1, arms: 3 }),
  synthetic("70% and 60%, three repeats", 100, [0.7, 0.6], { margin: 0.1, repeats: 3 }),
];

export const UNEQUAL_ARMS: LooksCase[] = [
  synthetic("60% and 70%", 200, [0.6, 0.7]),
  synthetic("0.5% and 3%", 500, [0.005, 0.03]),
  synthetic("0.5% and 5%", 500, [0.005, 0.05]),
  synthetic("0.5% and 8%", 100, [0.005, 0.08]),
  synthetic("0.5% and 25%", 100, [0.005, 0.25]),
  synthetic("0.5% and 15%", 100, [0.005, 0.15]),
  synthetic("85% and 99.5%", 100, [0.85, 0.995]),
  synthetic("20% and 80%", 20, [0.2, 0.8]),
];

/** Every figure is a share of runs. A claim counts if any comparison makes it, and the rest are of the first one. */
export function simulateLooks(one: LooksCase, runs: number) {
  const { tasks, looks = 5, repeats = 1, margin = null, truth } = one;
  const random = seeded(one.name + tasks);
  const comparisons = one.draw(random).arms.length;
  const design = { sizes: lookSizes(tasks, looks), family: { differences: comparisons, margins: comparisons } };
  const endOf = lookingAt(design, margin);
  // Holm's correction claims something exactly where the smallest p-value passes its equal share.
  const oneLook = { level: ALPHA / comparisons, margin_level: ALPHA / 2 / comparisons };
  const alphas = design.sizes.map((_, look) => intervalLevel({ ...design, number: look + 1 }));
  const covers = ([low, high]: Interval, value: number) => low - 1e-9 <= value && value <= high + 1e-9;
  const rateInterval = (means: number[]) =>
    repeats === 1 ? wilson(sum(means), means.length) : boundedInterval(means, [0, 1]);

  const results = times(runs, () => {
    const { baseline, arms } = one.draw(random);
    const test = repeats === 1 ? "mcnemar" : "t";
    const all = arms.map(
      (arm): Differences => ({ values: arm.map((value, task) => value - (baseline[task] ?? 0)), test }),
    );
    const ends = all.map(endOf);
    const { number, seen } = ends[0] as (typeof ends)[number];
    const alpha = alphas[number - 1] as number;
    const ran = arms[0]?.slice(0, seen.values.length) ?? [];
    const withoutLooks = all.map((differences) => judge(testOf(differences, margin), oneLook));
    return {
      used: ran.length / tasks,
      differs: ends.some(({ differs }) => differs),
      nonInferior: ends.some(({ non_inferior }) => non_inferior),
      settled: ends.some(isSettled),
      settledWithoutLooks: withoutLooks.some(isSettled),
      differsWithoutLooks: withoutLooks.some(({ differs }) => differs),
      nonInferiorWithoutLooks: withoutLooks.some(({ non_inferior }) => non_inferior),
      differenceCovered: covers(intervalOf(seen, alpha), truth.arm - truth.baseline),
      rateCovered: covers(rateInterval(ran), truth.arm),
      rateCoveredWithoutLooks: covers(rateInterval(arms[0] ?? []), truth.arm),
    };
  });
  return meansOf(results);
}

export function meansOf<Key extends string>(results: Record<Key, number | boolean>[]): Record<Key, number> {
  const keys = Object.keys(results[0] ?? {}) as Key[];
  return Object.fromEntries(keys.map((key) => [key, mean(results.map((result) => Number(result[key])))])) as Record<
    Key,
    number
  >;
}
