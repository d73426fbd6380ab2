import binomialCdf from "@stdlib/stats-base-dists-binomial-cdf";
import normalQuantile from "@stdlib/stats-base-dists-normal-quantile";
import type { Comparison } from "../formats/plan.ts";
import { ALPHA, bisect, type Interval, wilson } from "./intervals.ts";
import { mcnemar, nonInferiority, type Pairs } from "./paired.ts";

export const ASSUMPTIONS = {
  /** The rate at which the interval is given. */
  rate: 0.7,
  /** The share of tasks that exactly one of two arms resolves. */
  discordance: 0.15,
  /** The chance that counts as likely. */
  power: 0.8,
  /** Two-sided; a margin is tested at half of it. */
  alpha: ALPHA,
};

/** What a sample can show with one trial a task. Rates, differences and margins are fractions. */
interface Power {
  tasks: number;
  assumptions: typeof ASSUMPTIONS;
  /** The Wilson interval at the assumed rate. */
  interval: Interval;
  width: number;
  /** The smallest paired difference that is likely to be detected; null where none is. */
  detectable: number | null;
  /** `power` is the chance of showing non-inferiority when the arms are equal; `tasks_needed` is approximate. */
  margins: { arm: string; baseline: string; margin: number; power: number; tasks_needed: number }[];
}

/** Each test is held to the strictest level that Holm's correction can ask of it. */
export function powerOf(tasks: number, comparisons: readonly Comparison[]): Power {
  const interval = wilson(ASSUMPTIONS.rate * tasks, tasks);
  const withMargin = comparisons.flatMap(({ arm, baseline, margin }) =>
    margin === null ? [] : [{ arm, baseline, margin }],
  );
  const level = ALPHA / 2 / withMargin.length;
  return {
    tasks,
    assumptions: ASSUMPTIONS,
    interval,
    width: interval[1] - interval[0],
    detectable: detectable(tasks, ALPHA / Math.max(1, comparisons.length)),
    margins: withMargin.map((comparison) => ({
      ...comparison,
      power: chanceOf((pairs) => nonInferiority(pairs, comparison.margin) < level, tasks, 0),
      tasks_needed: tasksNeeded(comparison.margin, level),
    })),
  };
}

function detectable(tasks: number, level: number): number | null {
  const detects = (pairs: Pairs) => pairs.onlyArm > pairs.onlyBaseline && mcnemar(pairs) < level;
  const likely = (difference: number) => chanceOf(detects, tasks, difference) >= ASSUMPTIONS.power;
  return likely(1) ? bisect([0, 1], likely, 1e-4) : null;
}

/** The exact chance that a test succeeds, for a test that more tasks won by the arm can only help. */
function chanceOf(succeeds: (pairs: Pairs) => boolean, tasks: number, difference: number): number {
  const discordance = Math.max(ASSUMPTIONS.discordance, difference);
  const armShare = (discordance + difference) / (2 * discordance);
  const reach = 7 * Math.sqrt(tasks * discordance * (1 - discordance)) + 1;
  const [fewest, most] = [Math.max(0, tasks * discordance - reach), Math.min(tasks, tasks * discordance + reach)];
  let chance = 0;
  for (let discordant = Math.floor(fewest); discordant <= most; discordant++) {
    const enough = (wins: number) => {
      const onlyArm = Math.floor(wins);
      return succeeds({ tasks, onlyArm, onlyBaseline: discordant - onlyArm });
    };
    const needed = enough(0) ? 0 : Math.floor(bisect([0, discordant + 1], enough, 0.5));
    const weight = atLeast(discordant, tasks, discordance) - atLeast(discordant + 1, tasks, discordance);
    chance += weight * atLeast(needed, discordant, armShare);
  }
  return chance;
}

function atLeast(successes: number, draws: number, chance: number): number {
  return 1 - binomialCdf(successes - 1, draws, chance);
}

/** From the normal approximation to Tango's test. */
function tasksNeeded(margin: number, level: number): number {
  const { discordance, power } = ASSUMPTIONS;
  const atMargin = discordance / 2 + Math.sqrt(discordance ** 2 / 4 + margin ** 2 * (1 - discordance)) - margin ** 2;
  const reach = normalQuantile(1 - level, 0, Math.sqrt(atMargin)) + normalQuantile(power, 0, Math.sqrt(discordance));
  return Math.ceil((reach / margin) ** 2);
}
