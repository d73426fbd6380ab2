import binomialCdf from "@stdlib/stats-base-dists-binomial-cdf";
import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import { uniformInt } from "pure-rand/distribution/uniformInt";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";
import { ALPHA, bisect, criticalZ, type Interval, quantile } from "./intervals.ts";

/** Two arms' verdicts on the same tasks. */
export interface Pairs {
  tasks: number;
  onlyArm: number;
  onlyBaseline: number;
}

const RESAMPLES = 2000;
const BOOTSTRAP_SEED = 1;

/** McNemar's exact test, two-sided. */
export function mcnemar({ onlyArm, onlyBaseline }: Pairs): number {
  if (onlyArm === onlyBaseline) return 1;
  return Math.min(1, 2 * binomialCdf(Math.min(onlyArm, onlyBaseline), onlyArm + onlyBaseline, 0.5));
}

/** Tango's score interval for the arm's rate minus the baseline's (Statistics in Medicine 17, 1998). */
export function tango(pairs: Pairs, alpha = ALPHA): Interval {
  const swapped = { ...pairs, onlyArm: pairs.onlyBaseline, onlyBaseline: pairs.onlyArm };
  const z = criticalZ(alpha);
  return [lowerLimit(pairs, z), -lowerLimit(swapped, z)];
}

/** The one-sided p-value of Tango's test that the arm is less than `margin` below the baseline. */
export function nonInferiority(pairs: Pairs, margin: number): number {
  return normalCdf(-score(pairs, -margin), 0, 1);
}

/** Holm's adjusted p-values, in the order given. */
export function holm(pValues: readonly number[]): number[] {
  const ascending = pValues.toSorted((a, b) => a - b);
  const scaled = ascending.map((p, rank) => p * (pValues.length - rank));
  return pValues.map((p) => Math.min(1, Math.max(...scaled.slice(0, ascending.indexOf(p) + 1))));
}

/** A percentile bootstrap over tasks for the ratio of total costs; null where a resample's baseline can be free. */
export function costRatioInterval(arm: readonly number[], baseline: readonly number[]): Interval | null {
  if (arm.length < 2) return null;
  const random = xoroshiro128plus(BOOTSTRAP_SEED);
  const ratios = Float64Array.from({ length: RESAMPLES }, () => {
    let armTotal = 0;
    let baselineTotal = 0;
    for (let drawn = 0; drawn < arm.length; drawn++) {
      const task = uniformInt(random, 0, arm.length - 1);
      armTotal += arm[task] ?? 0;
      baselineTotal += baseline[task] ?? 0;
    }
    return armTotal / baselineTotal;
  });
  const interval: Interval = [quantile(ratios, ALPHA / 2), quantile(ratios, 1 - ALPHA / 2)];
  return interval.every(Number.isFinite) ? interval : null;
}

function lowerLimit(pairs: Pairs, z: number): number {
  if (pairs.onlyBaseline === pairs.tasks) return -1;
  const observed = (pairs.onlyArm - pairs.onlyBaseline) / pairs.tasks;
  return bisect([-1, observed], (difference) => score(pairs, difference) < z, 1e-12);
}

function score({ tasks, onlyArm, onlyBaseline }: Pairs, difference: number): number {
  const excess = onlyArm - onlyBaseline - tasks * difference;
  if (excess === 0) return 0;
  const linear = (2 * tasks - onlyArm + onlyBaseline) * difference - onlyArm - onlyBaseline;
  const spread = difference * (1 - difference);
  // The likeliest share of tasks that only the baseline resolves, given that difference.
  const share = (Math.sqrt(Math.max(0, linear ** 2 + 8 * tasks * onlyBaseline * spread)) - linear) / (4 * tasks);
  return excess / Math.sqrt(tasks * (2 * share + spread));
}
