import { describeSchedule, describeTable, LOOK_COLUMNS, lookLines } from "../ledger/design-words.ts";
import { type Block, paragraph, section, table } from "./document.ts";
import type { Report } from "./report.ts";

// What the report says of strata from earlier outcomes and of planned looks. Each gives nothing for a plan without.

/** The sentences under the main table. */
export function designNotes({ arms, provenance }: Report): string[] {
  const outcomes = provenance?.earlier_outcomes;
  const grouping = outcomes ? describeTable(outcomes) : "how often earlier systems resolved them";
  return [
    arms.some((arm) => arm.effective_tasks) &&
      `Strata: tasks were grouped by ${grouping}, and the sample took its share of each group, so it varies less than ` +
        "a random one. The interval is Wilson's at the effective number of tasks, which is the size of a random sample " +
        "that is as precise. The plain interval and the paired comparisons take no credit for this.",
    arms.some((arm) => arm.stopped) &&
      "Stopped early: the arm ran only the first tasks of the seeded order, as its comparisons were settled. A stop " +
        "is likelier after a lucky or an unlucky start, so this rate can be a little extreme. Its interval is the plain " +
        `one for the tasks that ran${outcomes ? ", with no credit for the strata" : ""}.`,
  ].filter((note) => typeof note === "string");
}

/** The labels of a comparison's two p-values. */
export function pLabels({ comparisons }: Report): [own: string, corrected: string] {
  if (!comparisons.some(({ look }) => look)) return ["p", "Holm p"];
  return [comparisons.every(({ look, p_value }) => look || p_value === null) ? "Repeated p" : "p", "Adjusted p"];
}

export function plannedLooks({ provenance }: Report): Block[] {
  const looks = provenance?.looks;
  if (!looks) return [];
  const { sizes, taken } = looks;
  return section("Planned looks", [
    paragraph(
      `${describeSchedule(sizes)} A comparison's figures are those of the look that ended it. Its repeated interval ` +
        "and p-value allow for all the looks, but a difference that led to an early stop tends to be overstated.",
    ),
    ...(taken.length > 0
      ? table(lookLines(taken), LOOK_COLUMNS.slice(0, 3), LOOK_COLUMNS.slice(3))
      : [paragraph("No look has been taken yet.")]),
  ]);
}
