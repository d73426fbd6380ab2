import normalQuantile from "@stdlib/stats-base-dists-normal-quantile";
import tCdf from "@stdlib/stats-base-dists-t-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { mean, sum } from "../formats/numbers.ts";

export type Interval = [low: number, high: number];

/** Two-sided. Every interval is 95%, and a one-sided test gets half of this. */
export const ALPHA = 0.05;
export const Z = criticalZ(ALPHA);

/** For a two-sided level. */
export function criticalZ(alpha: number): number {
  return normalQuantile(1 - alpha / 2, 0, 1);
}

/** Interpolates between the two nearest values. */
export function quantile(values: ArrayLike<number>, share: number): number {
  const sorted = Float64Array.from(values).sort();
  const place = share * (sorted.length - 1);
  const [below = Number.NaN, above = below] = sorted.subarray(Math.floor(place));
  return below + (above - below) * (place % 1);
}

export function wilson(resolved: number, tasks: number): Interval {
  const centre = resolved + Z ** 2 / 2;
  const reach = Z * Math.sqrt((resolved * (tasks - resolved)) / tasks + Z ** 2 / 4);
  const scale = tasks + Z ** 2;
  return [resolved === 0 ? 0 : (centre - reach) / scale, resolved === tasks ? 1 : (centre + reach) / scale];
}

/** Student's t interval for a mean; null for a single value, which shows no spread. */
export function tInterval(values: readonly number[], alpha = ALPHA): Interval | null {
  if (values.length < 2) return null;
  const reach = tQuantile(1 - alpha / 2, values.length - 1) * standardError(values);
  return [mean(values) - reach, mean(values) + reach];
}

/**
 * The t interval for values that lie within `range`. Tasks that happen to agree would shrink it to a point, so it
 * always allows for the share of tasks, at either end of the range, that a sample of this size can miss.
 */
export function boundedInterval(values: readonly number[], range: Interval, alpha = ALPHA): Interval {
  const [least, most] = range;
  const [low, high] = tInterval(values, alpha) ?? range;
  const unseen = 1 - (alpha / 2) ** (1 / values.length);
  const centre = mean(values);
  return [
    Math.max(least, Math.min(low, centre - unseen * (centre - least))),
    Math.min(most, Math.max(high, centre + unseen * (most - centre))),
  ];
}

/** The one-sided p-value that goes with `boundedInterval`, for a mean above `bound`, of values from `least` up. */
export function boundedTest(values: readonly number[], least: number, bound: number): number {
  const centre = mean(values);
  if (values.length < 2 || centre <= bound) return 1;
  const error = standardError(values);
  const student = error === 0 ? 0 : tCdf((bound - centre) / error, values.length - 1);
  return Math.max(student, ((bound - least) / (centre - least)) ** values.length);
}

/**
 * The one-sided p-value for a mean above `bound`, with Hall's correction for skew (JRSS B 54, 1992). Student's t is too
 * ready to rule a loss out where the loss comes from a few tasks.
 */
export function skewedTest(values: readonly number[], bound: number): number {
  const [centre, error, count] = [mean(values), standardError(values), values.length];
  if (!(error > 0)) return 0;
  const t = (centre - bound) / error;
  const moment = (power: number) => mean(values.map((value) => (value - centre) ** power));
  const skew = moment(3) / error ** 3 / count ** 2;
  // Satterthwaite's: a variance that rests on a few tasks has fewer degrees of freedom.
  const freedom = Math.min(count - 1, (2 * count) / Math.max(2, moment(4) / moment(2) ** 2 - 1));
  return tCdf(-(t + (skew * t ** 2) / 3 + (skew ** 2 * t ** 3) / 27 + skew / 6), freedom);
}

/** The point within `range` where `holds` turns from false to true. */
export function bisect([low, high]: Interval, holds: (point: number) => boolean, precision: number): number {
  while (high - low > precision) {
    const middle = (low + high) / 2;
    if (holds(middle)) high = middle;
    else low = middle;
  }
  return high;
}

export function squaredDeviations(values: readonly number[]): number {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2));
}

function standardError(values: readonly number[]): number {
  return Math.sqrt(squaredDeviations(values) / (values.length - 1) / values.length);
}
