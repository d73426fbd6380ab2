import type { Arm, Plan, Split } from "../formats/plan.ts";
import type { ResultStore } from "../results/result-store.ts";
import { type PlannedTrial, plannedTrials, splitByResult } from "./planned-trials.ts";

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
  const { pending } = splitByResult(store, plannedTrials(plan, split, [arm]));
  const tuned = plannedTrials(plan, "tuning", [arm])
    .map((work) => splitByResult(store, [work]).results)
    .filter((results) => results.length > 0);
  const costs = tuned.flat().map((result) => result.cost);
  const known = costs.filter((cost) => cost !== null);
  const priced = tuned.length > 0 && known.length === costs.length;
  const cost = priced ? (known.reduce((sum, each) => sum + each) / tuned.length) * pending.length : null;
  return { arm, pending, tuned: tuned.length, cost: pending.length === 0 ? 0 : cost };
}
