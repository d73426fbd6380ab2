import { sum } from "../formats/numbers.ts";
import type { Interval } from "./intervals.ts";
import { type Rate, rateOf } from "./rates.ts";
import { type FinishedTrial, runsOf, type Sample } from "./trials.ts";

/** How far a rate rests on trials that were interrupted, or that the provider cut short. */
export interface Sensitivity {
  /** Trials that went on where they had been cut off. Null where results do not say, as those of version 1 do not. */
  resumed: number | null;
  /** Trials that had to start again. */
  restarted: number;
  /** The rate with the restarted trials unresolved, since each had a second chance. Null where there are none. */
  without_restarted: Rate | null;
  refused: number;
  /** The rate if every refused or missing trial fails, and if every one resolves. Null where none was refused. */
  refused_bounds: Interval | null;
}

export function countOverRuns(trial: FinishedTrial, field: "resumes" | "restarts"): number {
  return sum(runsOf(trial).map((run) => run[field] ?? 0));
}

export function sensitivityOf(sample: Sample): Sensitivity {
  const count = (applies: (trial: FinishedTrial) => boolean) => sample.trials.filter(applies).length;
  const wasRestarted = (trial: FinishedTrial) => countOverRuns(trial, "restarts") > 0;
  const wasRefused = (trial: FinishedTrial) => trial.exit_reason === "refused";
  const [restarted, refused] = [count(wasRestarted), count(wasRefused)];
  return {
    resumed: sample.trials.some(({ resumes }) => resumes !== undefined)
      ? count((trial) => countOverRuns(trial, "resumes") > 0)
      : null,
    restarted,
    without_restarted: restarted > 0 ? rateOf(sample, (trial) => trial.resolved && !wasRestarted(trial)) : null,
    refused,
    refused_bounds:
      refused > 0
        ? [
            rateOf(sample, (trial) => trial.resolved && !wasRefused(trial)).bounds[0],
            rateOf(sample, (trial) => trial.resolved || wasRefused(trial)).bounds[1],
          ]
        : null,
  };
}
