import type { Entry } from "../formats/ledger-entry.ts";
import type { Plan } from "../formats/plan.ts";
import { markdownTable, markdownText } from "../text/markdown.ts";
import { describeLook, describeSchedule, describeTable, LOOK_COLUMNS, lookLines } from "./design-words.ts";
import { Looks } from "./looks.ts";

// What plan.md says of strata from earlier outcomes and of planned looks. Each gives nothing for a plan without.

export function strataBlocks({ sample }: Plan): string[] {
  if (!sample.outcomes) return [];
  return [
    `The strata group tasks by ${describeTable(sample.outcomes)}, hashed as \`${sample.outcomes.sha256}\`. Where the ` +
      "formal tasks are drawn, a rate's interval is Wilson's at the effective sample size.",
  ];
}

export function lookBlocks(ledger: readonly Entry[]): string[] {
  const looks = Looks.of(ledger);
  if (!looks) return [];
  const rows = lookLines(looks.taken).map((line) => LOOK_COLUMNS.map(([, cell]) => cell(line) ?? ""));
  const header = LOOK_COLUMNS.map(([label]) => label);
  return [
    describeSchedule(looks.sizes),
    ...(rows.length > 0 ? [markdownTable(header, rows)] : []),
    ...looks.taken
      .filter(({ stopped }) => stopped.length > 0)
      .map((look) => markdownText(describeLook(look, looks.sizes))),
  ];
}
