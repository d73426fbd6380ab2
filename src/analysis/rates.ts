import { boundedInterval, type Interval, wilson } from "./intervals.ts";
import { stratifiedInterval } from "./strata.ts";
import { type FinishedTrial, groupBy, missingOf, type Sample, taskMeans } from "./trials.ts";

export interface Rate {
  /** The planned tasks, however many have run. */
  tasks: number;
  /** With repeats, the sum of the tasks' means. */
  resolved: number;
  /** Trials with no verdict yet. While there are any, `rate` and `ci` are null. */
  missing: number;
  rate: number | null;
  ci: Interval | null;
  /** The rate if every missing trial fails, and if every one resolves. */
  bounds: Interval;
  /** Where `ci` takes credit for strata: the interval that does not. */
  ci_plain?: Interval;
  /** With strata from earlier outcomes: how many tasks would be as precise without them. */
  effective_tasks?: number;
  /** Where the arm stopped before its last task. */
  stopped?: { look: number; looks: number; planned_tasks: number };
}

export function rateOf(sample: Sample, counts = (trial: FinishedTrial) => trial.resolved): Rate {
  const { repeats, strata, stop } = sample;
  const tasks = sample.tasks.length;
  const resolved = sample.trials.filter(counts).length / repeats;
  const missing = missingOf(sample);
  const bounds: Interval = [resolved / tasks, (resolved + missing / repeats) / tasks];
  const stopped = stop && {
    stopped: { look: stop.number, looks: stop.sizes.length, planned_tasks: stop.sizes.at(-1) ?? tasks },
  };
  if (missing > 0) return { tasks, resolved, missing, rate: null, ci: null, bounds, ...stopped };
  const means = taskMeans(sample, (trial) => Number(counts(trial)));
  const ci = repeats === 1 ? wilson(resolved, tasks) : boundedInterval([...means.values()], [0, 1]);
  const plain = { tasks, resolved, missing, rate: resolved / tasks, ci, bounds, ...stopped };
  if (!strata) return plain;
  const sampled = strata.map(([, ids]) => ({ size: ids.length, means: ids.flatMap((id) => means.get(id) ?? []) }));
  return { ...plain, ...stratifiedInterval(sampled), ci_plain: ci };
}

export function rateOfCount(resolved: number, tasks: number): Rate {
  const rate = resolved / tasks;
  return { tasks, resolved, missing: 0, rate, ci: wilson(resolved, tasks), bounds: [rate, rate] };
}

/** The rate with flagged patches counted as unresolved; null where none is flagged. */
export function rateWithoutFlagged(sample: Sample): (Rate & { flagged: number }) | null {
  const flagged = sample.trials.filter(({ flags }) => flags.length > 0).length;
  if (flagged === 0) return null;
  return { ...rateOf(sample, ({ resolved, flags }) => resolved && flags.length === 0), flagged };
}

/** Empty in an unfinished run, where a group's size is not known from its results. */
export function ratesBy(sample: Sample, field: "repo" | "difficulty"): (Rate & { name: string })[] {
  if (missingOf(sample) > 0 || sample.trials.every((trial) => trial[field] === null)) return [];
  const byTask = [...groupBy(sample.trials, ({ task }) => task)];
  return [...groupBy(byTask, ([, [trial]]) => trial?.[field] ?? "unknown")].map(([name, group]) => {
    const trials = group.flatMap(([, repeats]) => repeats);
    return { name, ...rateOf({ tasks: group.map(([task]) => task), repeats: sample.repeats, trials }) };
  });
}
