import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import { bisect } from "./intervals.ts";

// Group-sequential boundaries with O'Brien-Fleming-type spending (Lan and DeMets, Biometrika 70, 1983). Every error
// rate here is one-sided. `shares` holds the share of all tasks that each look takes, up to the look in question.

/** How fine the integration is: grid points per standard deviation of the smallest step between two looks. */
const POINTS_PER_STEP = 5;
/** In standard deviations. A path that falls this low has no chance left of crossing. */
const FLOOR = -7;
const SMALLEST_P = 1e-12;

/** The running sum of the tasks' scores, among the paths that have crossed no boundary: its values and their chances. */
type Paths = { value: number; chance: number }[];

/** The z that a normal statistic must reach at each look, so that all looks together err at the rate `alpha`. */
export function boundaries(shares: readonly number[], alpha: number): number[] {
  const steps = shares.map((share, look) => Math.sqrt(share - (shares[look - 1] ?? 0)));
  const spacing = Math.min(...steps) / POINTS_PER_STEP;
  let paths: Paths = [{ value: 0, chance: 1 }];
  return shares.map((share, look) => {
    const [step, spread] = [steps[look] as number, Math.sqrt(share)];
    const toSpend = spent(share, alpha) - spent(shares[look - 1] ?? 0, alpha);
    // The boundary lies between those for spending everything so far at this look, and for spending just its part.
    const z = bisect(
      [zOf(spent(share, alpha)), zOf(toSpend)],
      (z) => crossing(paths, step, z * spread) < toSpend,
      1e-7,
    );
    if (look + 1 < shares.length) paths = advance(paths, step, [FLOOR * spread, z * spread], spacing);
    return z;
  });
}

/** The level that an ordinary p-value is held to at the last of these looks. */
export function nominalLevel(shares: readonly number[], alpha: number): number {
  return tailOf(boundaries(shares, alpha).at(-1) as number);
}

/** The smallest overall error rate at which the ordinary p-value `p` passes the last of these looks; 1 past a half. */
export function repeatedP(shares: readonly number[], p: number): number {
  const passes = (logAlpha: number) => p < nominalLevel(shares, Math.exp(logAlpha));
  const range: [number, number] = [Math.log(Math.max(SMALLEST_P, p)), Math.log(0.5)];
  return passes(range[1]) ? Math.exp(bisect(range, passes, 1e-5)) : 1;
}

/** How much of the error rate `alpha` may have been used by this share of the tasks. */
function spent(share: number, alpha: number): number {
  return 2 * tailOf(zOf(alpha / 2) / Math.sqrt(share));
}

/** The chance that the next step takes a path over the boundary. */
function crossing(paths: Paths, step: number, boundary: number): number {
  return paths.reduce((total, { value, chance }) => total + chance * tailOf((boundary - value) / step), 0);
}

/** One step on, by Simpson's rule over the values from `low` to `high`. */
function advance(paths: Paths, step: number, [low, high]: [number, number], spacing: number): Paths {
  const intervals = 2 * Math.ceil((high - low) / spacing / 2);
  const width = (high - low) / intervals;
  return Array.from({ length: intervals + 1 }, (_, point) => {
    const value = low + point * width;
    const weight = simpsonWeight(point, intervals);
    let density = 0;
    for (const from of paths) density += from.chance * Math.exp(-(((value - from.value) / step) ** 2) / 2);
    return { value, chance: (density / step / Math.sqrt(2 * Math.PI)) * ((weight * width) / 3) };
  });
}

function simpsonWeight(point: number, last: number): number {
  if (point === 0 || point === last) return 1;
  return point % 2 === 1 ? 4 : 2;
}

function tailOf(z: number): number {
  return normalCdf(-z, 0, 1);
}

/** The library's quantile is infinite for the tails of 1e-16 and less that early looks spend. */
function zOf(tail: number): number {
  return bisect([0, 40], (z) => tailOf(z) < tail, 1e-10);
}
