import type { Comparison } from "../formats/plan.ts";
import { nominalLevel, repeatedP } from "./boundaries.ts";
import { type Differences, type PValues, testOf } from "./differences.ts";
import { ALPHA, skewedTest } from "./intervals.ts";

// The rule of a planned look: each ordinary p-value is held to that look's nominal level, and each family's error
// rate is split equally among its tests.

/** A look's place in its design. */
export interface LookPlace {
  /** From 1. */
  number: number;
  /** How many tasks each look of the design takes. */
  sizes: readonly number[];
  /** How many registered tests share each error rate. */
  family: { differences: number; margins: number };
}

export interface PlannedLook extends LookPlace {
  /** The first tasks of the seeded order. */
  tasks: readonly string[];
}

export interface Levels {
  /** Two-sided. */
  level: number;
  /** One-sided. */
  margin_level: number;
}

/** For a smaller level, `1 - level` rounds to 1 and the interval would be infinite. */
const SMALLEST_LEVEL = 1e-15;

export function familyOf(comparisons: readonly Pick<Comparison, "margin">[]): LookPlace["family"] {
  return { differences: comparisons.length, margins: comparisons.filter(({ margin }) => margin !== null).length };
}

export function levelsAt(look: LookPlace): Levels {
  const oneSided = (tests: number) => nominalLevel(sharesOf(look), ALPHA / 2 / Math.max(1, tests));
  return { level: 2 * oneSided(look.family.differences), margin_level: oneSided(look.family.margins) };
}

/** The p-values that a look holds to its levels. With repeats, a margin must also pass a test that allows for skew. */
export function ordinaryPValues(differences: Differences, margin: number | null): PValues {
  const { p_value, p_margin } = testOf(differences, margin);
  if (differences.test === "mcnemar" || margin === null || p_margin === null) return { p_value, p_margin };
  return { p_value, p_margin: Math.max(p_margin, skewedTest(differences.values, -margin)) };
}

export function judge({ p_value, p_margin }: PValues, { level, margin_level }: Levels) {
  return { differs: p_value < level, non_inferior: p_margin === null ? null : p_margin < margin_level };
}

/** Intervals at these two-sided levels all cover together 95% of the time, so the one at any stop does too. */
export function intervalLevel(look: LookPlace): number {
  return Math.max(SMALLEST_LEVEL, 2 * nominalLevel(sharesOf(look), ALPHA / 2));
}

export function repeatedPValues({ p_value, p_margin }: PValues, look: LookPlace): PValues {
  const shares = sharesOf(look);
  return {
    p_value: Math.min(1, 2 * repeatedP(shares, p_value / 2)),
    p_margin: p_margin === null ? null : repeatedP(shares, p_margin),
  };
}

function sharesOf({ number, sizes }: LookPlace): number[] {
  return sizes.slice(0, number).map((size) => size / Math.max(...sizes));
}
