import { wilson } from "../analysis/intervals.ts";
import { familyOf } from "../analysis/looks.ts";
import { ASSUMPTIONS } from "../analysis/power.ts";
import { expectedUse } from "../analysis/savings.ts";
import { expectedEffectiveTasks } from "../analysis/strata.ts";
import { lookSizes } from "../formats/look.ts";
import { type Plan, tasksOf } from "../formats/plan.ts";
import { describeTable, inWords } from "../ledger/design-words.ts";
import { testedComparisons } from "../ledger/looks.ts";
import { count, counted, marginPoints } from "../text/figures.ts";

const DIFFERENCES = [0, 0.1, 0.2];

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
    return (100 * (high - low)).toFixed(1);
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
  const percent = (share: number) => `${Math.round(100 * share)}%`;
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
