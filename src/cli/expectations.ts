// What a plan can be expected to show and to save, in the words that `register` and `run --dry-run` print.
import { wilson } from "../analysis/intervals.ts";
import { familyOf } from "../analysis/looks.ts";
import { ASSUMPTIONS, powerOf } from "../analysis/power.ts";
import { expectedUse } from "../analysis/savings.ts";
import { expectedEffectiveTasks } from "../analysis/strata.ts";
import { lookSizes } from "../formats/look.ts";
import { type Plan, tasksOf } from "../formats/plan.ts";
import { describeTable, inWords } from "../ledger/design-words.ts";
import { testedComparisons } from "../ledger/looks.ts";
import { count, counted, marginPoints } from "../text/figures.ts";

/** The true differences between two arms for which the looks are simulated. */
const DIFFERENCES = [0, 0.1, 0.2];

const points = (fraction: number) => (fraction * 100).toFixed(1);
const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;

export function powerStatement(plan: Plan): string[] {
  const { tasks, assumptions, interval, width, detectable, margins } = powerOf(
    tasksOf(plan, "formal").length,
    plan.comparisons,
  );
  const likely = `${percent(assumptions.power)} power`;
  const before = [plan.sample.outcomes && "strata", plan.looks && "looks"].filter(Boolean);
  return [
    `What ${counted(tasks, "formal task")} can show${before.length > 0 ? `, before ${before.join(" and ")}` : ""}:`,
    `  A rate of ${percent(assumptions.rate)} has the 95% interval ${interval.map(points).join("–")}%, ` +
      `${points(width)} points wide.`,
    detectable === null
      ? `  No paired difference, however large, is detected with ${likely}.`
      : `  The smallest paired difference that is detected with ${likely} is ${points(detectable)} points.`,
    ...margins.map(({ arm, baseline, margin, power, tasks_needed }) => {
      const short = power < assumptions.power ? ` That is too few tasks: ${likely} takes about ${tasks_needed}.` : "";
      return `  ${arm} within ${points(margin)} points of ${baseline}: ${percent(power)} power if they are equal.${short}`;
    }),
    `  This assumes one trial a task, two arms that disagree on ${percent(assumptions.discordance)} of tasks, and`,
    `  a two-sided level of ${assumptions.alpha}, with Holm's correction at its strictest.`,
    ...savingsStatement(plan),
  ];
}

/** What strata from earlier outcomes and planned looks are expected to save. Empty for a plan with neither. */
export function savingsStatement(plan: Plan): string[] {
  return [...strataLines(plan), ...lookLines(plan)];
}

function strataLines(plan: Plan): string[] {
  const { outcomes } = plan.sample;
  if (!outcomes) return [];
  const heading = `Strata: the tasks are grouped by ${describeTable(outcomes)}.`;
  if (outcomes.listed)
    return [heading, "  They save nothing, as sample.formal lists its tasks. Give it a number to draw them."];
  if (outcomes.variance_left === null) {
    return [heading, "  What they save cannot be told beforehand: that takes two systems whose verdicts vary by task."];
  }
  const tasks = tasksOf(plan, "formal").length;
  const effective = expectedEffectiveTasks(tasks, outcomes.strata, ASSUMPTIONS.rate, outcomes.variance_left);
  const widthAt = (size: number) => {
    const [low, high] = wilson(ASSUMPTIONS.rate * size, size);
    return points(high - low);
  };
  const gain = Math.round(effective) > tasks ? "" : " That is no saving.";
  return [
    heading,
    `  A rate's interval is expected to be ${widthAt(effective)} points wide in place of ${widthAt(tasks)}: ` +
      `${counted(tasks, "task")} do the work of about ${count(Math.round(effective))}.${gain}`,
    "  That is how well the table's systems predict each other. Paired comparisons gain nothing.",
  ];
}

function lookLines(plan: Plan): string[] {
  const comparisons = testedComparisons(plan);
  if (!plan.looks) return [];
  if (comparisons.length === 0)
    return ["Looks: they save nothing, as no comparison has an arm of this experiment's own."];
  const design = { sizes: lookSizes(tasksOf(plan, "formal").length, plan.looks), family: familyOf(comparisons) };
  const linesFor = (margin: number | null) => [
    `  A comparison with ${margin === null ? "no margin" : `a margin of ${marginPoints(margin)}`} is expected to use`,
    ...DIFFERENCES.map((difference) => {
      const { used, settled } = expectedUse(design, margin, difference);
      const where = difference === 0 ? "the arms are equal" : `the arm is ${marginPoints(difference)} better`;
      return `    ${percent(used)} of its trials if ${where}, and is then settled ${percent(settled)} of the time`;
    }),
  ];
  return [
    `Looks: after ${inWords(design.sizes.map(count))} tasks. An arm stops once all its comparisons are settled.`,
    ...[...new Set(comparisons.map(({ margin }) => margin))].flatMap(linesFor),
    `  These are simulated, with one trial a task and arms that disagree on at least ${percent(ASSUMPTIONS.discordance)} of tasks.`,
  ];
}
