import binomialCdf from "@stdlib/stats-base-dists-binomial-cdf";
import { mean, sum } from "../formats/numbers.ts";
import { recordedCost } from "./costs.ts";
import { type Differences, intervalOf, testOf } from "./differences.ts";
import { ALPHA, type Interval } from "./intervals.ts";
import { intervalLevel, judge, levelsAt, ordinaryPValues, type PlannedLook, repeatedPValues } from "./looks.ts";
import { costRatioInterval, holm } from "./paired.ts";
import { type FinishedTrial, known, type Sample, taskMeans } from "./trials.ts";

export interface Pairing {
  arm: Sample & { name: string };
  baseline: Sample & { name: string };
  margin: number | null;
  standing: "registered" | "post_hoc" | "exploratory";
  /** In a plan with looks, the one that ends this comparison. */
  look?: PlannedLook;
}

/** While a task is missing from either arm, there is no difference, interval or test: each is null. */
export interface Compared {
  arm: string;
  baseline: string;
  standing: Pairing["standing"];
  /** The tasks planned for both arms, and how many of them are not finished in both. */
  tasks: number;
  missing: number;
  /** With repeats, the tasks on which that arm's mean is the higher. */
  only_arm: number;
  only_baseline: number;
  test: "mcnemar" | "t";
  /** The arm's rate minus the baseline's. */
  difference: number | null;
  ci: Interval | null;
  p_value: number | null;
  /** Null too for a comparison that was not registered. At a look, it is corrected by equal shares and not by Holm. */
  p_holm: number | null;
  margin: number | null;
  /** One-sided. */
  p_margin: number | null;
  p_margin_holm: number | null;
  non_inferior: boolean | null;
  /** With repeats and no look: the margin's p-value by a test that allows for skew, after any Holm's correction. */
  p_margin_skewed?: number;
  cost_ratio: number | null;
  cost_ratio_ci: Interval | null;
  /** Where the figures are those of a planned look. The interval and the p-values above are then repeated ones. */
  look?: { number: number; looks: number; differs: boolean; ordinary_p: number; ordinary_p_margin: number | null };
}

/** Holm's correction covers the registered tests of a difference, and apart from them the registered margins. */
export function compare(pairings: readonly Pairing[]): Compared[] {
  const compared = pairings.map(comparePair);
  const registered = compared.filter(({ standing }) => standing === "registered");
  const withMargin = registered.filter(({ margin }) => margin !== null);
  const differences = adjusted(registered, (one) => one.p_value);
  const margins = adjusted(withMargin, (one) => one.p_margin);
  const skewedMargins = adjusted(withMargin, (one) => one.p_margin_skewed ?? one.p_margin);
  return compared.map((one) => {
    if (one.look) return one;
    const p_margin_holm = margins.get(one) ?? null;
    const decisive = p_margin_holm ?? one.p_margin;
    const non_inferior = decisive === null ? null : decisive < ALPHA / 2;
    const skewed = "p_margin_skewed" in one && { p_margin_skewed: skewedMargins.get(one) ?? one.p_margin_skewed };
    return { ...one, p_holm: differences.get(one) ?? null, p_margin_holm, non_inferior, ...skewed };
  });
}

/** For each of `tasks` that both arms have finished, the arm's mean verdict minus the baseline's. */
export function differencesOf(arm: Sample, baseline: Sample, tasks: readonly string[]): Differences {
  return {
    values: paired(arm, baseline, tasks, ({ resolved }) => Number(resolved)).map(([a, b]) => a - b),
    test: arm.repeats === 1 && baseline.repeats === 1 ? "mcnemar" : "t",
  };
}

/** The tasks planned for both arms and, at a look, taken by it. Their order is fixed, since sums depend on it. */
export function sharedTasks(arm: Sample, baseline: Sample, look: PlannedLook | undefined): string[] {
  const [inBaseline, inLook] = [new Set(baseline.tasks), look && new Set(look.tasks)];
  return arm.tasks.filter((task) => inBaseline.has(task) && (inLook?.has(task) ?? true)).sort();
}

/** An unfinished test keeps its place in the family, so that finishing it later cannot undo another's result. */
function adjusted(family: readonly Compared[], pOf: (one: Compared) => number | null) {
  const pValues = holm(family.map((one) => pOf(one) ?? 1));
  return new Map(family.map((one, index) => [one, pOf(one) === null ? null : pValues[index]]));
}

function comparePair(pairing: Pairing): Compared {
  const { arm, baseline, margin, standing } = pairing;
  // Where an arm stopped early, its results decided its size. So any comparison with it must allow for the looks.
  const [look] = [pairing.look, arm.stop, baseline.stop]
    .flatMap((one) => one ?? [])
    .sort((a, b) => a.number - b.number);
  const tasks = sharedTasks(arm, baseline, look);
  const differences = differencesOf(arm, baseline, tasks);
  const { values, test } = differences;
  const counts: Compared = {
    arm: arm.name,
    baseline: baseline.name,
    standing,
    tasks: tasks.length,
    missing: tasks.length - values.length,
    only_arm: values.filter((difference) => difference > 0).length,
    only_baseline: values.filter((difference) => difference < 0).length,
    test,
    difference: null,
    ci: null,
    p_value: null,
    p_holm: null,
    margin,
    p_margin: null,
    p_margin_holm: null,
    non_inferior: null,
    cost_ratio: null,
    cost_ratio_ci: null,
  };
  if (counts.missing > 0 || tasks.length === 0) return counts;
  const tested = look ? testAtLook(differences, pairing, look) : testOnce(differences, margin);
  return { ...counts, difference: mean(values), ...tested, ...costRatio(paired(arm, baseline, tasks, recordedCost)) };
}

/** The t test decides, as it did in the plans of every release. The stricter test is given beside it. */
function testOnce(differences: Differences, margin: number | null): Partial<Compared> {
  const tested = { ci: intervalOf(differences), ...testOf(differences, margin) };
  const { p_margin } = ordinaryPValues(differences, margin);
  if (differences.test !== "t" || margin === null || p_margin === null) return tested;
  // That test overdoes it when very few tasks lose. A loss of `margin` needs at least that share of tasks to lose, and
  // the chance of seeing so few is known exactly.
  const losing = differences.values.filter((value) => value < 0).length;
  const exact = binomialCdf(losing, differences.values.length, margin);
  return { ...tested, p_margin_skewed: Math.min(p_margin, exact) };
}

/** A comparison that was not registered shares its error rate with no other. */
function testAtLook(differences: Differences, { margin, standing }: Pairing, look: PlannedLook): Partial<Compared> {
  const registered = standing === "registered";
  const ordinary = ordinaryPValues(differences, margin);
  const levels = levelsAt(registered ? look : { ...look, family: { differences: 1, margins: 1 } });
  const { p_value, p_margin } = repeatedPValues(ordinary, look);
  const corrected = (p: number | null, tests: number) => (registered && p !== null ? Math.min(1, p * tests) : null);
  const { differs, non_inferior } = judge(ordinary, levels);
  return {
    ci: intervalOf(differences, intervalLevel(look)),
    p_value,
    p_holm: corrected(p_value, look.family.differences),
    p_margin,
    p_margin_holm: corrected(p_margin, look.family.margins),
    non_inferior,
    look: {
      number: look.number,
      looks: look.sizes.length,
      differs,
      ordinary_p: ordinary.p_value,
      ordinary_p_margin: ordinary.p_margin,
    },
  };
}

function paired(
  arm: Sample,
  baseline: Sample,
  tasks: readonly string[],
  valueFor: (trial: FinishedTrial) => number,
): [number, number][] {
  const [ofArm, ofBaseline] = [taskMeans(arm, valueFor), taskMeans(baseline, valueFor)];
  return tasks.flatMap((task) => {
    const [a, b] = [ofArm.get(task), ofBaseline.get(task)];
    return a === undefined || b === undefined ? [] : [[a, b]];
  });
}

function costRatio(costs: [number, number][]) {
  const [arm, baseline] = [costs.map(([a]) => a), costs.map(([, b]) => b)];
  const ratio = known(sum(arm) / sum(baseline));
  return { cost_ratio: ratio, cost_ratio_ci: ratio === null ? null : costRatioInterval(arm, baseline) };
}
