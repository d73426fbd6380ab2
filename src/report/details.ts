import type { Compaction } from "../analysis/compaction.ts";
import type { Costs } from "../analysis/costs.ts";
import { sum } from "../analysis/intervals.ts";
import * as show from "../text/figures.ts";
import { type Block, type Column, paragraph, section, table } from "./formats/document.ts";
import type { ArmReport, Report } from "./report.ts";

/** A line of a table that has a column for each arm. */
type Line = Column<ArmReport>;

/** In characters: all the arms' columns of one table, and the least that one takes. */
const WIDTH = { table: 110, column: 16 };

const COMPACTION: [label: string, field: keyof Compaction, format: (value: number) => string][] = [
  ["Steps", "steps", show.count],
  ["Input tokens", "input_tokens", show.count],
  ["Output tokens", "output_tokens", show.count],
  ["Cache hit rate", "cache_hit_rate", show.percent],
  ["Peak tokens", "peak_tokens", show.count],
  ["Largest underestimate", "largest_underestimate", show.count],
  ["Requests refused as too long", "overflows", show.count],
  ["Compactions", "compactions", show.count],
  ["Accepted at first try", "first_try_rate", show.percent],
  ["Fallbacks", "fallbacks", show.count],
  ["Rebuilds", "rebuilds", show.count],
  ["Trims", "trims", show.count],
  ["Stale entries", "stale_entries", show.count],
  ["Revived entries", "revived_entries", show.count],
  ["hist calls", "hist_calls", show.count],
  ["Compaction's share of cost", "cost_share", show.percent],
  ["Repeated work", "repeated_work", show.percent],
];

/** `width` is how many characters the arms of one table may take. */
export function details(report: Report, width = WIDTH.table): Block[] {
  const arms = report.arms.filter(({ standing }) => standing !== "reference");
  const byArm = (name: string, corner: string, lines: Line[]) => section(name, tablesByArm(arms, corner, lines, width));
  const notes = arms.flatMap(({ name, note }) => (note ? [paragraph(`${name}: ${note}`)] : []));
  return [
    ...byArm("Cost", "US dollars", [
      ...costLines("Recorded", (arm) => arm),
      ...costLines("Repriced", (arm) => arm.repriced),
    ]),
    ...byArm("How trials ended", "Trials", [
      ...tallyLines(arms, "exit_reasons", (reason) => `Exit: ${show.words(reason)}`),
      ...tallyLines(arms, "outcomes", (outcome) => `Verdict: ${show.words(outcome)}`),
      ["Rerun after an overflow", ({ on_overflow, reruns }) => on_overflow && show.count(reruns)],
    ]),
    ...byArm("Context and compaction", "All runs", COMPACTION.map(compactionLine)),
    ...byArm("By repository", "Repository", groupLines(arms, "by_repo")),
    ...byArm("By difficulty", "Difficulty", groupLines(arms, "by_difficulty")),
    ...byArm("Settings", "Setting", [
      ["Model", ({ model }) => model],
      ["Cap on tool output", outputCap],
      ["Repeats", ({ repeats }) => (repeats > 1 ? show.count(repeats) : null)],
      ["Configuration", ({ config }) => config],
      ...tallyLines(arms, "code", (code) => `Runs under code ${code}`),
    ]),
    ...section("What differs", notes),
  ];
}

/** Many arms are spread over several tables, so that each fits a page. */
function tablesByArm(arms: readonly ArmReport[], corner: string, lines: Line[], width: number): Block[] {
  if (arms.length === 0) return [];
  const widthOf = (some: readonly ArmReport[]) => sum(some.map((arm) => Math.max(WIDTH.column, header(arm).length)));
  const tooMany = arms.findIndex((_, index) => index > 0 && widthOf(arms.slice(0, index + 1)) > width);
  const shown = tooMany < 0 ? arms : arms.slice(0, tooMany);
  const filled = lines.filter(([, cell]) => shown.some((arm) => cell(arm) !== null));
  const columns = shown.map((arm): Column<Line> => [header(arm), ([, cell]) => cell(arm)]);
  return [
    ...table(filled, [[corner, ([label]) => label]], columns).map((one): Block => ({ ...one, armsAcross: true })),
    ...tablesByArm(arms.slice(shown.length), corner, lines, width),
  ];
}

function header({ name, missing, standing }: ArmReport): string {
  return `${name}${standing === "post_hoc" ? ", post hoc" : ""}${missing > 0 ? ", so far" : ""}`;
}

function costLines(kind: string, costsFor: (arm: ArmReport) => Costs | null): Line[] {
  const amount = (field: Exclude<keyof Costs, "cost_ci">) => (arm: ArmReport) => {
    const value = costsFor(arm)?.[field] ?? null;
    return value === null ? null : show.dollars(value);
  };
  return [
    [`${kind}: total`, amount("cost_total")],
    [`${kind}: mean a task`, amount("cost_per_task")],
    [`${kind}: its 95% interval`, (arm) => costsFor(arm)?.cost_ci?.map(show.dollars).join("–") ?? null],
    [`${kind}: median a task`, amount("cost_median")],
    [`${kind}: a resolved task`, amount("cost_per_resolved")],
  ];
}

function compactionLine([label, field, format]: (typeof COMPACTION)[number]): Line {
  return [
    label,
    ({ compaction }) => {
      const value = compaction?.[field] ?? null;
      return value === null ? null : format(value);
    },
  ];
}

function tallyLines(arms: ArmReport[], field: "exit_reasons" | "outcomes" | "code", label: (key: string) => string) {
  return [...new Set(arms.flatMap((arm) => Object.keys(arm[field])))].map(
    (key): Line => [
      label(key),
      (arm) => (Object.keys(arm[field]).length > 0 ? show.count(arm[field][key] ?? 0) : null),
    ],
  );
}

function groupLines(arms: ArmReport[], field: "by_repo" | "by_difficulty"): Line[] {
  const groups = new Map(arms.map((arm) => [arm, new Map(arm[field].map((group) => [group.name, group]))]));
  const names = new Set(arms.flatMap((arm) => arm[field].map(({ name }) => name)));
  if (names.size < 2) return [];
  return [...names].sort().map((name) => [
    name,
    (arm) => {
      const group = groups.get(arm)?.get(name);
      return group ? `${show.count(group.resolved)}/${group.tasks} (${show.percent(group.rate)})` : null;
    },
  ]);
}

function outputCap({ context, on_overflow }: ArmReport): string | null {
  const caps = [context, on_overflow].flatMap((one) =>
    one?.output_cap ? `${show.count(one.output_cap)} ${one.strategy === "structured" ? "characters" : "bytes"}` : [],
  );
  return [...new Set(caps)].join(", then ") || null;
}
