import { type Interval, squaredDeviations, wilson } from "../src/analysis/intervals.ts";
import { rateOf } from "../src/analysis/rates.ts";
import { expectedEffectiveTasks } from "../src/analysis/strata.ts";
import { groupBy, trialOf } from "../src/analysis/trials.ts";
import { mean, sum } from "../src/formats/numbers.ts";
import { readOutcomes } from "../src/readers/read-import.ts";
import { outcomeStrata } from "../src/tasks/outcome-strata.ts";
import { drawSample } from "../src/tasks/sample.ts";
import { type Random, times } from "./simulated.ts";
import { type LooksCase, meansOf, simulateLooks } from "./simulated-looks.ts";
import { simulateStrata } from "./simulated-strata.ts";

// Resamples real systems' verdicts. Their names sort by date, and the last ten stand in for the arms of an experiment.

const LATER_SYSTEMS = 10;

/** By task, 1 if resolved and otherwise 0. */
type System = Map<string, number>;
type Systems = Awaited<ReturnType<typeof readSystems>>;

export async function readSystems(file: string) {
  const { outcomes } = await readOutcomes(file);
  const byName = [...groupBy(outcomes, ({ arm }) => arm ?? "")].sort(([a], [b]) => (a < b ? -1 : 1));
  const ids = [...new Set(outcomes.map(({ task }) => task))];
  const earlier = byName.slice(0, -LATER_SYSTEMS);
  const later = byName
    .slice(-LATER_SYSTEMS)
    .map(([, own]): System => new Map(own.map(({ task, resolved }) => [task, Number(resolved)])));
  const table = earlier.flatMap(([, own]) => own);
  return { ids, earlier: earlier.length, later, ...outcomeStrata(ids, table) };
}

/** Samples come from the real draw, and intervals from the report's own code. The truth is a system's rate on all tasks. */
export function strataOnSystems({ ids, later, strata, outcomes }: Systems, tasks: number, runs: number) {
  const widthOf = (interval: Interval | null | undefined) => (interval ? interval[1] - interval[0] : Number.NaN);
  const samples = times(runs, (seed) => {
    const request = { seed, formal: tasks, tuning: 0, stratify_by: null };
    return drawSample(request, strata, { formal: [], tuning: [] }).formal;
  });
  const bySystem = later.map((system) => {
    const truth = mean(verdictsOf(system, ids));
    const trials = new Map(ids.map((task) => [task, trialOf({ task, resolved: system.get(task) === 1 })]));
    const expected = expectedEffectiveTasks(tasks, strata.length, truth, outcomes.variance_left ?? 1);
    const pool = strata.map(([, members]) => ({ size: members.length, chances: verdictsOf(system, members) }));
    const rates = samples.map((sample) => {
      const own = sample.flatMap((task) => trials.get(task) ?? []);
      const { ci, ci_plain, effective_tasks = tasks } = rateOf({ tasks: sample, repeats: 1, trials: own, strata });
      const coverage = ci !== null && ci[0] <= truth && truth <= ci[1];
      return { width: widthOf(ci), plainWidth: widthOf(ci_plain), effective: effective_tasks, coverage };
    });
    return {
      ...meansOf(rates),
      expectedWidth: widthOf(wilson(truth * expected, expected)),
      poolCoverage: simulateStrata({ name: String(truth), tasks, pools: [pool] }, runs).coverage,
    };
  });
  // Each ratio is of the variance within the strata to the whole.
  const varianceLeft = (valueFor: (task: string) => number) =>
    sum(strata.map(([, members]) => squaredDeviations(members.map(valueFor)))) / squaredDeviations(ids.map(valueFor));
  const of = (system: System, task: string) => system.get(task) ?? 0;
  return {
    ...meansOf(bySystem),
    rateVariance: mean(later.map((system) => varianceLeft((task) => of(system, task)))),
    pairedVariance: mean(pairsOf(later).map(([a, b]) => varianceLeft((task) => of(a, task) - of(b, task)))),
  };
}

/**
 * Tasks are drawn with replacement, and the later system of each pair is the arm. For a false difference, the two swap
 * verdicts on a random half of the tasks. For false non-inferiority, the worse is the arm and its true loss the margin.
 */
export function looksOnSystems({ ids, later }: Systems, design: Pick<LooksCase, "tasks" | "margin">, runs: number) {
  const caseOf = (baseline: number[], arm: number[], swapped = 0): LooksCase => {
    const draw = (random: Random) => {
      const picks = times(design.tasks, () => ({ task: Math.floor(random() * ids.length), swap: random() < swapped }));
      const pick = (own: number[], other: number[]) => picks.map(({ task, swap }) => (swap ? other : own)[task] ?? 0);
      return { baseline: pick(baseline, arm), arms: [pick(arm, baseline)] };
    };
    return { ...design, name: [baseline, arm].join(), truth: { baseline: mean(baseline), arm: mean(arm) }, draw };
  };
  const byPair = pairsOf(later.map((system) => verdictsOf(system, ids))).map(([baseline, arm]) => {
    const [better, worse] = mean(baseline) > mean(arm) ? [baseline, arm] : [arm, baseline];
    const falseClaims = design.margin
      ? simulateLooks({ ...caseOf(better, worse), margin: mean(better) - mean(worse) }, runs).nonInferior
      : simulateLooks(caseOf(baseline, arm, 0.5), runs).differs;
    return { ...simulateLooks(caseOf(baseline, arm), runs), falseClaims };
  });
  return meansOf(byPair);
}

function verdictsOf(system: System, ids: readonly string[]): number[] {
  return ids.map((task) => system.get(task) ?? 0);
}

function pairsOf<Item>(items: readonly Item[]): [Item, Item][] {
  return items.flatMap((first, index) => items.slice(index + 1).map((second): [Item, Item] => [first, second]));
}
