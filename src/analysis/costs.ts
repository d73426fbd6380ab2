import type { Rates } from "../formats/model.ts";
import { mean, sum } from "../formats/numbers.ts";
import { costOf } from "../formats/spend.ts";
import { type Interval, quantile, tInterval } from "./intervals.ts";
import { type FinishedTrial, known, missingOf, runsOf, type Sample, taskMeans } from "./trials.ts";

/** US dollars; null where any trial's cost is unknown. In an unfinished run, all but the total are null. */
export interface Costs {
  /** Of the finished trials, all repeats and reruns included. */
  cost_total: number | null;
  cost_per_task: number | null;
  cost_ci: Interval | null;
  cost_median: number | null;
  cost_per_resolved: number | null;
}

export const NO_COSTS: Costs = {
  cost_total: null,
  cost_per_task: null,
  cost_ci: null,
  cost_median: null,
  cost_per_resolved: null,
};

export function recordedCost(trial: FinishedTrial): number {
  return sum(runsOf(trial).map(({ cost }) => cost ?? Number.NaN));
}

export function repricedCost(trial: FinishedTrial, prices: Rates): number {
  const ofRun = ({ measures }: FinishedTrial) =>
    measures?.usage && !measures.calls_without_usage
      ? costOf(measures.usage.agent, prices) + costOf(measures.usage.compaction, prices)
      : Number.NaN;
  return sum(runsOf(trial).map(ofRun));
}

export function costsOf(sample: Sample, costFor: (trial: FinishedTrial) => number): Costs {
  const total = known(sum(sample.trials.map(costFor)));
  if (total === null || sample.trials.length === 0) return NO_COSTS;
  if (missingOf(sample) > 0) return { ...NO_COSTS, cost_total: total };
  const means = [...taskMeans(sample, costFor).values()];
  const interval = tInterval(means);
  return {
    cost_total: total,
    cost_per_task: mean(means),
    cost_ci: interval && [Math.max(0, interval[0]), interval[1]],
    cost_median: quantile(means, 0.5),
    cost_per_resolved: known(total / sample.trials.filter(({ resolved }) => resolved).length),
  };
}
