import { ALPHA, boundedInterval, boundedTest, type Interval } from "./intervals.ts";
import { mcnemar, nonInferiority, type Pairs, tango } from "./paired.ts";

/** For each task, an arm's mean verdict minus its baseline's. With repeats in either, the test is Student's t. */
export interface Differences {
  values: readonly number[];
  test: "mcnemar" | "t";
}

export interface PValues {
  /** Two-sided, for a difference. */
  p_value: number;
  /** One-sided, for a loss below the margin; null with no margin. */
  p_margin: number | null;
}

export function testOf({ values, test }: Differences, margin: number | null): PValues {
  if (test === "mcnemar") {
    const pairs = pairsOf(values);
    return { p_value: mcnemar(pairs), p_margin: margin === null ? null : nonInferiority(pairs, margin) };
  }
  const reversed = values.map((difference) => -difference);
  return {
    p_value: Math.min(1, 2 * boundedTest(values, -1, 0), 2 * boundedTest(reversed, -1, 0)),
    p_margin: margin === null ? null : boundedTest(values, -1, -margin),
  };
}

export function intervalOf({ values, test }: Differences, alpha = ALPHA): Interval {
  return test === "mcnemar" ? tango(pairsOf(values), alpha) : boundedInterval(values, [-1, 1], alpha);
}

export function pairsOf(values: readonly number[]): Pairs {
  const pairs = { tasks: values.length, onlyArm: 0, onlyBaseline: 0 };
  for (const difference of values) {
    if (difference > 0) pairs.onlyArm++;
    if (difference < 0) pairs.onlyBaseline++;
  }
  return pairs;
}
