import type { Arm, Plan, Split } from "../formats/plan.ts";
import { slotsOf, tasksOf } from "../formats/plan.ts";
import { plannedTrials, splitByResult } from "../results/planned-trials.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import { TrialFinder } from "../results/trial-finder.ts";

export interface Forecast {
  arm: Arm;
  pending: PlannedTrial[];
  /** The tuning trials of this very configuration that the cost is projected from. */
  tuned: number;
  /** Null where tuning gives no cost. */
  cost: number | null;
}

/** What an arm has left to run, at the mean cost of its tuning trials with their reruns. */
export function forecast(store: ResultStore, plan: Plan, split: Split, arm: Arm): Forecast {
  const { pending } = splitByResult(store, plannedTrials(store, plan, split, [arm.name]));
  const finder = new TrialFinder(store, plan, "tuning");
  const series = finder.arms.filter(({ name }) => name === arm.name).flatMap((one) => finder.ofArm(one));
  const tuned = slotsOf(tasksOf(plan, "tuning"), plan.repeats)
    .map(({ task, repeat }) => series.flatMap((one) => one?.result(task, repeat) ?? []))
    .filter((results) => results.length > 0);
  const costs = tuned.flat().map((result) => result.cost);
  const paid = pending.filter((trial) => !trial.opening).length;
  const known = costs.filter((cost) => cost !== null);
  const priced = tuned.length > 0 && known.length === costs.length;
  const cost = priced ? (known.reduce((sum, each) => sum + each) / tuned.length) * paid : null;
  return { arm, pending, tuned: tuned.length, cost: paid === 0 ? 0 : cost };
}
