import binomialCdf from "@stdlib/stats-base-dists-binomial-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { ALPHA, bisect, type Interval, mean, sum, wilson, Z } from "./intervals.ts";

// A sample that takes its share of every stratum varies only within the strata. The rate stays resolved over tasks,
// and its interval is Wilson's at the number of tasks that would be as precise without strata.

/** `size` is its number of tasks in the dataset, and `means` holds the mean verdict of each one that was sampled. */
export interface Stratum {
  size: number;
  means: number[];
}

/** However well the strata do, a task counts for at most this many. */
const MOST_GAIN = 4;
/** With so few tasks resolved, or unresolved, Wilson's limit on that side covers too seldom. */
const FEW_TASKS = 5;

export function stratifiedInterval(strata: readonly Stratum[]): { ci: Interval; effective_tasks: number } {
  const means = strata.flatMap(({ means }) => means);
  const [tasks, resolved] = [means.length, sum(means)];
  const effective_tasks = effectiveTasks(strata, tasks, resolved / tasks);
  const [low, high] = wilson((resolved / tasks) * effective_tasks, effective_tasks);
  const ci: Interval = [
    Math.min(low, exactLimit(resolved, tasks)),
    Math.max(high, 1 - exactLimit(tasks - resolved, tasks)),
  ];
  return { ci, effective_tasks };
}

/** What `effective_tasks` comes to, about, where the strata leave this share of the variance. */
export function expectedEffectiveTasks(tasks: number, strata: number, varianceLeft: number): number {
  const smoothed = (varianceLeft * (tasks - strata) + strata) / tasks;
  return credited(tasks / smoothed, tasks, strata);
}

function effectiveTasks(strata: readonly Stratum[], tasks: number, rate: number): number {
  const overall = rate * (1 - rate);
  if (overall === 0) return tasks;
  const sampled = strata.filter(({ means }) => means.length > 0);
  // Each stratum's variance gains one task's worth of the overall one, so a small or unanimous stratum earns little.
  const within = sum(sampled.map(({ means }) => squares(means) + overall)) / tasks ** 2;
  // Imbalance can take back what the strata earned, and no more: the rate is of the tasks that were not excluded.
  const variance = Math.min(within + imbalance(strata, tasks, rate) ** 2, Math.max(within, overall / tasks));
  return credited(overall / variance, tasks, sampled.length);
}

/** How far the rate is moved by strata that have more or less than their share, through rounding or exclusions. */
function imbalance(strata: readonly Stratum[], tasks: number, rate: number): number {
  const total = sum(strata.map(({ size }) => size));
  const worst = rate < 0.5 ? 1 : 0;
  const moves = strata.map(({ size, means }) => {
    const own = means.length > 0 ? mean(means) : worst;
    return (means.length / tasks - size / total) * (own - rate);
  });
  return sum(moves);
}

/** Pays for a variance that is estimated, as Student's t does (Korn and Graubard, Survey Methodology 24, 1998). */
function credited(effective: number, tasks: number, strata: number): number {
  if (tasks < 2 * strata) return tasks;
  return Math.min(MOST_GAIN * tasks, effective * (Z / tQuantile(1 - ALPHA / 2, tasks - strata)) ** 2);
}

/** The exact one-sided lower limit for a count of few tasks (Brown, Cai and DasGupta, Statistical Science 16, 2001). */
function exactLimit(count: number, tasks: number): number {
  if (count > FEW_TASKS) return 1;
  if (count < 1) return 0;
  return bisect([0, 1], (rate) => binomialCdf(Math.floor(count) - 1, tasks, rate) < 1 - ALPHA, 1e-9);
}

function squares(values: readonly number[]): number {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2));
}
