import { describeChange } from "../ledger/difference.ts";
import { AMENDMENT_CLASSES, type Amendment } from "../ledger/history.ts";
import * as show from "../text/figures.ts";
import { type ArmsLine, armsWithTrials, PAGE_WIDTH, tablesByArm } from "./arm-tables.ts";
import { pLabels, plannedLooks } from "./designs.ts";
import { differingKeys, settingCells } from "./differing-settings.ts";
import { type Block, listing, notice, paragraph, section, table, title } from "./document.ts";
import { rateTable } from "./rate-table.ts";
import type { ArmReport, Report } from "./report.ts";
import type { Provenance } from "./sources/source.ts";

/** JSON has every k. */
const SHOWN_K = [1, 2, 3, 4, 5, 10, 20, 50, 100];

/** What a reader needs first: the question, the rates, and what sets the arms apart. */
export function headline(report: Report, width = PAGE_WIDTH): Block[] {
  const { provenance, question, notices } = report;
  return [
    title(provenance ? `${report.title} (${provenance.split} split)` : report.title),
    ...(question ? [paragraph(question)] : []),
    ...notices.map(notice),
    ...rateTable(report),
    ...whatDiffers(armsWithTrials(report), width),
    ...overRepeats(armsWithTrials(report), width),
  ];
}

function whatDiffers(arms: ArmReport[], width: number): Block[] {
  const lines = differingKeys(arms).map((key): ArmsLine => {
    const cells = settingCells(arms, key);
    return [key, (arm) => arm.differences && (cells[arms.indexOf(arm)] ?? "not set")];
  });
  const notes = arms.flatMap(({ name, note }) => (note ? [paragraph(`${name}: ${note}`)] : []));
  return section("What differs between the arms", [...tablesByArm(arms, "Setting", lines, width), ...notes]);
}

function overRepeats(arms: ArmReport[], width: number): Block[] {
  const repeated = arms.filter(({ pass_at_k }) => pass_at_k);
  if (repeated.length === 0) return [];
  const ks = [...new Set([...SHOWN_K, ...repeated.map(({ repeats }) => repeats)])].sort((a, b) => a - b);
  const line = (label: string, field: "pass_at_k" | "pass_all_k", k: number): ArmsLine => [
    label,
    (arm) => (arm[field]?.[k] === undefined ? null : show.percent(arm[field][k])),
  ];
  const lines = [
    ...ks.map((k) => line(`pass@${k}`, "pass_at_k", k)),
    ...ks.slice(1).map((k) => line(`All of ${k}`, "pass_all_k", k)),
  ];
  return section("Over repeats", [
    ...tablesByArm(repeated, "Tasks resolved", lines, width),
    paragraph("pass@k: the chance that at least one of k runs resolves a task. All of k: that every one does."),
  ]);
}

export function comparisons(report: Report): Block[] {
  const [ownP, correctedP] = pLabels(report);
  const paired = section("Paired comparisons", [
    ...table(
      report.comparisons,
      [
        ["Arm", ({ arm }) => arm],
        ["Baseline", ({ baseline }) => baseline],
      ],
      [
        ["Only arm", ({ only_arm }) => show.count(only_arm)],
        ["Only baseline", ({ only_baseline }) => show.count(only_baseline)],
        [ownP, ({ p_value }) => (p_value === null ? "unfinished" : show.pValue(p_value))],
        [correctedP, ({ p_holm }) => (p_holm === null ? null : show.pValue(p_holm))],
        [
          "Cost ratio (95%)",
          ({ cost_ratio, cost_ratio_ci: ci }) =>
            cost_ratio === null ? null : `${show.ratio(cost_ratio)}${ci ? ` (${ci.map(show.ratio).join("–")})` : ""}`,
        ],
      ],
    ),
    ...report.comparisons.map(({ conclusion }) => paragraph(conclusion)),
    ...comparisonLegend(report).map(paragraph),
  ]);
  return [...paired, ...plannedLooks(report)];
}

function comparisonLegend(report: Report): string[] {
  const [ownP, correctedP] = pLabels(report);
  const notes: [(one: Report["comparisons"][number]) => unknown, string][] = [
    [
      ({ test }) => test === "mcnemar",
      "Only arm: tasks that the arm resolved and the baseline did not. Only baseline: the reverse.",
    ],
    [
      ({ test }) => test === "t",
      "Only arm, with repeats: tasks that the arm resolved more often than the baseline. Only baseline: the reverse.",
    ],
    [
      ({ p_value }) => p_value !== null,
      `${ownP}: how often chance alone would give a gap this large, were the two equally good.`,
    ],
    [
      ({ p_holm }) => p_holm !== null,
      `${correctedP}: that p, raised to allow for the number of registered comparisons. Below 0.05, it shows a difference.`,
    ],
    [({ cost_ratio }) => cost_ratio !== null, "Cost ratio: the arm's cost over the baseline's, on the same tasks."],
  ];
  return notes.filter(([applies]) => report.comparisons.some(applies)).map(([, note]) => note);
}

export function record({ provenance }: Report): Block[] {
  if (!provenance) return [];
  const amendments = provenance.amendments.flatMap(({ time, author, reason, changes, ...timing }, index) => [
    paragraph(`Amendment ${index + 1}, ${timingOf(timing)}, by ${author} on ${time.slice(0, 10)}: ${reason}`),
    ...(changes.length > 0 ? [listing(changes.map(describeChange).join("\n"))] : []),
  ]);
  const exclusions = provenance.exclusions.map(({ task, reason }) => paragraph(`${task}: ${reason}`));
  return [
    ...section("Amendments", amendments.length > 0 ? amendments : [paragraph("None.")]),
    ...section("Excluded from every arm", exclusions),
    ...section("Record", [
      paragraph(`Dataset: ${provenance.dataset}`),
      paragraph(spendNote(provenance)),
      paragraph(`Ledger head: ${provenance.ledger_head}`),
    ]),
  ];
}

function timingOf(amendment: Pick<Amendment, "class" | "after_imports">): string {
  const seen = amendment.class === "post_hoc" ? "" : amendment.after_imports.join(", ");
  return AMENDMENT_CLASSES[amendment.class] + (seen && ` but after the import of ${seen}`);
}

function spendNote({ spend, price_correction = 0 }: Provenance): string {
  const doubtful = spend.possibly_billed + spend.in_flight;
  const recorded =
    price_correction > 0 ? ` at the corrected prices (${show.dollars(spend.confirmed)} as recorded)` : "";
  const parts = [
    `${show.dollars(spend.confirmed + price_correction)} confirmed${recorded}`,
    doubtful > 0 && `up to ${show.dollars(doubtful)} more for calls that were possibly billed`,
    spend.unpriced_calls > 0 && `an unknown amount for ${show.counted(spend.unpriced_calls, "call")} with no prices`,
  ];
  return `Spend, in all splits: ${parts.filter(Boolean).join(", and ")}`;
}
