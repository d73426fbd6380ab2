import { recordedCost } from "./costs.ts";
import { ALPHA, boundedInterval, boundedTest, type Interval, mean, sum } from "./intervals.ts";
import { costRatioInterval, holm, mcnemar, nonInferiority, tango } from "./paired.ts";
import { type FinishedTrial, known, type Sample, taskMeans } from "./trials.ts";

export interface Pairing {
  arm: Sample & { name: string };
  baseline: Sample & { name: string };
  margin: number | null;
  standing: "registered" | "post_hoc" | "exploratory";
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
  /** Null too for a comparison that was not registered. */
  p_holm: number | null;
  margin: number | null;
  /** One-sided. */
  p_margin: number | null;
  p_margin_holm: number | null;
  non_inferior: boolean | null;
  cost_ratio: number | null;
  cost_ratio_ci: Interval | null;
}

/** Holm's correction covers the registered tests of a difference, and apart from them the registered margins. */
export function compare(pairings: readonly Pairing[]): Compared[] {
  const compared = pairings.map(comparePair);
  const registered = compared.filter(({ standing }) => standing === "registered");
  const withMargin = registered.filter(({ margin }) => margin !== null);
  const differences = adjusted(registered, "p_value");
  const margins = adjusted(withMargin, "p_margin");
  return compared.map((one) => {
    const p_margin_holm = margins.get(one) ?? null;
    const decisive = p_margin_holm ?? one.p_margin;
    const non_inferior = decisive === null ? null : decisive < ALPHA / 2;
    return { ...one, p_holm: differences.get(one) ?? null, p_margin_holm, non_inferior };
  });
}

/** An unfinished test keeps its place in the family, so that finishing it later cannot undo another's result. */
function adjusted(family: readonly Compared[], field: "p_value" | "p_margin") {
  const pValues = holm(family.map((one) => one[field] ?? 1));
  return new Map(family.map((one, index) => [one, one[field] === null ? null : pValues[index]]));
}

function comparePair(pairing: Pairing): Compared {
  const { arm, baseline, margin, standing } = pairing;
  const inBaseline = new Set(baseline.tasks);
  const tasks = arm.tasks.filter((task) => inBaseline.has(task)).sort();
  const differences = paired(pairing, tasks, ({ resolved }) => Number(resolved)).map(([a, b]) => a - b);
  const counts: Compared = {
    arm: arm.name,
    baseline: baseline.name,
    standing,
    tasks: tasks.length,
    missing: tasks.length - differences.length,
    only_arm: differences.filter((difference) => difference > 0).length,
    only_baseline: differences.filter((difference) => difference < 0).length,
    test: arm.repeats === 1 && baseline.repeats === 1 ? "mcnemar" : "t",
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
  const tested = counts.test === "mcnemar" ? testVerdicts(counts) : testMeans(differences, margin);
  return { ...counts, difference: mean(differences), ...tested, ...costRatio(paired(pairing, tasks, recordedCost)) };
}

function paired(
  { arm, baseline }: Pairing,
  tasks: string[],
  valueFor: (trial: FinishedTrial) => number,
): [number, number][] {
  const [ofArm, ofBaseline] = [taskMeans(arm, valueFor), taskMeans(baseline, valueFor)];
  return tasks.flatMap((task) => {
    const [a, b] = [ofArm.get(task), ofBaseline.get(task)];
    return a === undefined || b === undefined ? [] : [[a, b]];
  });
}

function testVerdicts({ tasks, only_arm, only_baseline, margin }: Compared) {
  const pairs = { tasks, onlyArm: only_arm, onlyBaseline: only_baseline };
  return {
    ci: tango(pairs),
    p_value: mcnemar(pairs),
    p_margin: margin === null ? null : nonInferiority(pairs, margin),
  };
}

function testMeans(differences: number[], margin: number | null) {
  const reversed = differences.map((difference) => -difference);
  return {
    ci: boundedInterval(differences, [-1, 1]),
    p_value: Math.min(1, 2 * boundedTest(differences, -1, 0), 2 * boundedTest(reversed, -1, 0)),
    p_margin: margin === null ? null : boundedTest(differences, -1, -margin),
  };
}

function costRatio(costs: [number, number][]) {
  const [arm, baseline] = [costs.map(([a]) => a), costs.map(([, b]) => b)];
  const ratio = known(sum(arm) / sum(baseline));
  return { cost_ratio: ratio, cost_ratio_ci: ratio === null ? null : costRatioInterval(arm, baseline) };
}
