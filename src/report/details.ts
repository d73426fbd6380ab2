import type { Compaction } from "../analysis/compaction.ts";
import type { Costs } from "../analysis/costs.ts";
import { CAUSES } from "../analysis/failures.ts";
import * as show from "../text/figures.ts";
import { describeImportRecord } from "../text/imports.ts";
import { type ArmsLine, armsWithTrials, PAGE_WIDTH, tablesByArm } from "./arm-tables.ts";
import { type Block, paragraph, section } from "./document.ts";
import type { ArmReport, Report } from "./report.ts";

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
export function details(report: Report, width = PAGE_WIDTH): Block[] {
  const arms = armsWithTrials(report);
  const byArm = (name: string, corner: string, lines: ArmsLine[]) =>
    section(name, tablesByArm(arms, corner, lines, width));
  return [
    ...byArm("Cost", "US dollars", [
      ...costLines("Recorded", (arm) => arm),
      ...costLines("Repriced", (arm) => arm.repriced),
    ]),
    ...byArm("How trials ended", "Trials", [
      ...tallyLines(arms, "exit_reasons", (reason) => `Exit: ${show.words(reason)}`),
      ...tallyLines(arms, "outcomes", (outcome) => `Verdict: ${show.words(outcome)}`),
      ["Rerun after an overflow", ({ on_overflow, reruns }) => on_overflow && show.count(reruns)],
      ...lineIfAny(arms, "Resumed after an interruption", ({ resumed }) => resumed),
      ...lineIfAny(arms, "Restarted from the beginning", ({ restarted, imported }) => (imported ? null : restarted)),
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
    ...section(
      "Imports",
      arms
        .filter(({ import_files }) => report.provenance || import_files?.some((file) => file.counted_unresolved))
        .flatMap(importLines),
    ),
  ];
}

/** Left out where no cause is known, as for a table of outcomes. */
export function whyTrialsFail(report: Report): Block[] {
  const arms = armsWithTrials(report).filter(({ missing, tasks, repeats }) => missing < tasks * repeats);
  const found = Object.entries(CAUSES).filter(([cause]) => arms.some(({ failures }) => failures[cause]));
  if (found.every(([cause]) => cause === "unknown")) return [];
  const lines = found.map(
    ([cause, { label }]): ArmsLine => [label, ({ failures }) => show.count(failures[cause] ?? 0)],
  );
  return section("Why trials fail", [
    ...tablesByArm(arms, "Unresolved trials", lines, PAGE_WIDTH),
    paragraph("Each trial counts once, under the first cause that applies."),
    ...found.map(([, { label, meaning }]) => paragraph(`${label}: ${meaning}`)),
  ]);
}

/** Each file of an imported arm, with every task that has no verdict. */
function importLines({ name, import_files }: ArmReport): Block[] {
  return (import_files ?? []).map((file) => paragraph(`${name}: ${describeImportRecord(file)}`));
}

function lineIfAny(arms: ArmReport[], label: string, countOf: (arm: ArmReport) => number | null): ArmsLine[] {
  const cell = (arm: ArmReport) => (countOf(arm) === null ? null : show.count(countOf(arm) ?? 0));
  return arms.some(countOf) ? [[label, cell]] : [];
}

function costLines(kind: string, costsFor: (arm: ArmReport) => Costs | null): ArmsLine[] {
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

function compactionLine([label, field, format]: (typeof COMPACTION)[number]): ArmsLine {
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
    (key): ArmsLine => [
      label(key),
      (arm) => (Object.keys(arm[field]).length > 0 ? show.count(arm[field][key] ?? 0) : null),
    ],
  );
}

function groupLines(arms: ArmReport[], field: "by_repo" | "by_difficulty"): ArmsLine[] {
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

function outputCap({ context, on_overflow, agent }: ArmReport): string | null {
  if (agent) return null;
  const caps = [context, on_overflow].flatMap((one) =>
    one?.output_cap ? `${show.count(one.output_cap)} ${one.strategy === "structured" ? "characters" : "bytes"}` : [],
  );
  return [...new Set(caps)].join(", then ") || null;
}
