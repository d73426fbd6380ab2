import type { EarlierOutcomes } from "../formats/draw.ts";
import { isSettled, type Look, type LookTest } from "../formats/look.ts";
import { count, counted } from "../text/figures.ts";

// The words for strata and looks that plan.md, a run and the report share.

export function describeTable({ systems, lacking }: EarlierOutcomes): string {
  const gap =
    lacking > 0 ? ` (the table lacks ${counted(lacking, "task")} of the dataset, which are grouped apart)` : "";
  return `how often ${counted(systems, "earlier system")} resolved them${gap}`;
}

export function describeSchedule(sizes: readonly number[]): string {
  return (
    `The registered comparisons are tested after the first ${inWords(sizes.map(count))} tasks of the seeded order, ` +
    "and an arm stops once each of its comparisons has shown a difference or non-inferiority. Early looks demand far " +
    "smaller p-values (O'Brien-Fleming-type spending), so that over all looks and comparisons the chance of a false " +
    "difference is at most 5%, and of false non-inferiority 2.5%."
  );
}

export function describeLook({ number, tasks, tests, stopped }: Look, sizes: readonly number[]): string {
  const settled = tests.filter(isSettled).map(({ arm, baseline }) => `${arm} against ${baseline}`);
  const found = settled.length > 0 ? `settles ${inWords(settled)}` : "settles no comparison";
  const stops = stopped.length > 0 ? `, and stops ${inWords(stopped)}` : "";
  return `Look ${number} of ${sizes.length}, after ${counted(tasks, "task")}, ${found}${stops}.`;
}

type LookLine = LookTest & { number: number };

export function lookLines(looks: readonly Look[]): LookLine[] {
  return looks.flatMap(({ number, tests }) => tests.map((test) => ({ ...test, number })));
}

/** Early levels are far below what a table of p-values usually shows. */
function small(value: number | null): string | null {
  if (value === null) return null;
  return value < 1e-4 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

export const LOOK_COLUMNS: [label: string, cell: (line: LookLine) => string | null][] = [
  ["Look", ({ number }) => count(number)],
  ["Comparison", ({ arm, baseline, post_hoc }) => `${arm} against ${baseline}${post_hoc ? ", post hoc" : ""}`],
  ["Finding", findingOf],
  ["Tasks", ({ tasks }) => count(tasks)],
  ["Ordinary p", ({ p_value }) => small(p_value)],
  ["Its level", ({ level }) => small(level)],
  ["Margin's p", ({ p_margin }) => small(p_margin)],
  ["Margin's level", ({ margin_level }) => small(margin_level)],
];

function findingOf({ differs, non_inferior }: LookTest): string {
  return [differs && "differs", non_inferior && "non-inferior"].filter(Boolean).join(", ") || "not settled";
}

export function inWords(items: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}
