import binomialCdf from "@stdlib/stats-base-dists-binomial-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { mean, sum } from "../formats/numbers.ts";
import { ALPHA, bisect, type Interval, squaredDeviations, wilson, Z } from "./intervals.ts";

// A sample that takes its share of every stratum varies only within the strata. The rate stays resolved over tasks,
// and its interval is Wilson's at the number of tasks that would be as precise without strata.

/** `size` is its number of tasks in the dataset, and `means` holds the mean verdict of each one that was sampled. */
interface Stratum {
  size: number;
  means: number[];
}

/** However well the strata do, a task counts for at most this many. */
const MOST_GAIN = 3;
/** Added to each stratum's squared deviations: one more task, as uncertain as a task can be. */
const SMOOTHING = 1 / 4;
/** The floor on the sum of squares: strata that look unanimous can hide a few tasks that go the other way. */
const LEAST_SQUARES = 4;
/** Below this, strata earn nothing and the interval is the plain one. */
const SMALLEST_SAMPLE = 10;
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
export function expectedEffectiveTasks(tasks: number, strata: number, rate: number, varianceLeft: number): number {
  const overall = rate * (1 - rate);
  const squares = Math.max(0, tasks - strata) * overall * varianceLeft + strata * SMOOTHING;
  return withinLimits((overall * tasks ** 2) / Math.max(LEAST_SQUARES, squares), tasks);
}

function effectiveTasks(strata: readonly Stratum[], tasks: number, rate: number): number {
  const overall = rate * (1 - rate);
  if (overall === 0) return tasks;
  const squares = sum(strata.map(({ means }) => (means.length > 0 ? squaredDeviations(means) + SMOOTHING : 0)));
  const variance = Math.max(LEAST_SQUARES, squares) / tasks ** 2 + imbalance(strata, tasks, rate) ** 2;
  return withinLimits(overall / variance, tasks);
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

/** Keeps the gain between none and `MOST_GAIN`. The variance was estimated, so the size then shrinks as Student's t asks. */
function withinLimits(effective: number, tasks: number): number {
  if (tasks < SMALLEST_SAMPLE) return tasks;
  return Math.max(tasks, Math.min(MOST_GAIN * tasks, effective)) * (Z / tQuantile(1 - ALPHA / 2, tasks - 1)) ** 2;
}

/** The exact one-sided lower limit for a count of few tasks (Brown, Cai and DasGupta, Statistical Science 16, 2001). */
function exactLimit(count: number, tasks: number): number {
  if (count > FEW_TASKS) return 1;
  if (count < 1) return 0;
  return bisect([0, 1], (rate) => binomialCdf(Math.floor(count) - 1, tasks, rate) < 1 - ALPHA, 1e-9);
}
