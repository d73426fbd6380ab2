import type { Rate } from "../analysis/rates.ts";
import { describeChange } from "../ledger/difference.ts";
import { AMENDMENT_CLASSES, type Amendment } from "../ledger/history.ts";
import * as show from "../text/figures.ts";
import { type Block, listing, notice, paragraph, section, table, title } from "./formats/document.ts";
import type { ArmReport, Report } from "./report.ts";
import type { Provenance, Settings } from "./sources/source.ts";

/** A line of the main table. The sensitivity line under an arm has a rate and nothing else. */
type Line = { name: string; rate: Rate; arm: ArmReport | null };

export function headline(report: Report): Block[] {
  const { provenance, question, notices, prices } = report;
  const lines = report.arms.flatMap(linesOf);
  const costed = report.arms.some((arm) => arm.cost_total !== null || arm.standing !== "imported");
  const finished = (arm: ArmReport | null) => (arm?.missing === 0 ? arm : null);
  const cost = (costs: ArmReport["repriced"]) => costs && show.dollars(costs.cost_per_task);
  return [
    title(provenance ? `${report.title} (${provenance.split} split)` : report.title),
    ...(question ? [paragraph(question)] : []),
    ...notices.map(notice),
    ...table(
      lines,
      [
        ["Arm", ({ name }) => name],
        ["Standing", ({ arm }) => arm && standingOf(arm)],
        ["Context", ({ arm }) => arm && contextOf(arm)],
      ],
      [
        ["Resolved", ({ rate }) => `${show.count(rate.resolved)}/${rate.tasks}`],
        ["Missing", ({ rate }) => (rate.missing > 0 ? show.count(rate.missing) : null)],
        ["Rate", ({ rate }) => (rate.rate === null ? "unfinished" : show.percent(rate.rate))],
        ["95% interval", ({ rate }) => rate.ci && show.percentRange(rate.ci)],
        ["Bounds", ({ rate }) => (rate.missing > 0 ? show.percentRange(rate.bounds) : null)],
        ["Cost a task", ({ arm }) => (costed ? cost(finished(arm)) : null)],
        ["Repriced", ({ arm }) => cost(finished(arm)?.repriced ?? null)],
      ],
    ),
    ...legend(report.arms).map(paragraph),
    ...(prices ? [paragraph(pricesNote(prices))] : []),
  ];
}

export function comparisons(report: Report): Block[] {
  return section("Paired comparisons", [
    ...table(
      report.comparisons,
      [
        ["Arm", ({ arm }) => arm],
        ["Baseline", ({ baseline }) => baseline],
      ],
      [
        ["Only arm", ({ only_arm }) => show.count(only_arm)],
        ["Only baseline", ({ only_baseline }) => show.count(only_baseline)],
        ["p", ({ p_value }) => (p_value === null ? "unfinished" : show.pValue(p_value))],
        ["Holm p", ({ p_holm }) => (p_holm === null ? null : show.pValue(p_holm))],
        [
          "Cost ratio (95%)",
          ({ cost_ratio, cost_ratio_ci: ci }) =>
            cost_ratio === null ? null : `${show.ratio(cost_ratio)}${ci ? ` (${ci.map(show.ratio).join("–")})` : ""}`,
        ],
      ],
    ),
    ...report.comparisons.map(({ conclusion }) => paragraph(conclusion)),
  ]);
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

function standingOf({ standing, imported, superseded }: ArmReport): string {
  const origin = imported && (standing === "imported" ? null : `imported ${imported}`);
  return [show.words(standing), origin, superseded && "since changed"].filter(Boolean).join(", ");
}

function contextOf({ context, on_overflow }: Settings): string | null {
  if (!context) return null;
  const budget = ({ limit, threshold }: NonNullable<Settings["context"]>) =>
    limit && threshold ? `${show.thousands(limit)}/${show.thousands(threshold)}` : "at the window";
  const first = context.strategy === "none" ? "none" : `${context.strategy} ${budget(context)}`;
  return on_overflow ? `${first}, then ${budget(on_overflow)}` : first;
}

function linesOf(arm: ArmReport): Line[] {
  const { name, without_flagged: rate } = arm;
  const sensitivity = rate ? [{ name: `${name}, ${rate.flagged} flagged as unresolved`, rate, arm: null }] : [];
  return [{ name, rate: arm, arm }, ...sensitivity];
}

/** Only what the table at hand needs explained. */
function legend(arms: readonly ArmReport[]): string[] {
  const sources = new Set(arms.filter(({ standing }) => standing === "reference").map(({ source }) => source));
  const notes: [(arm: ArmReport) => unknown, string][] = [
    [(arm) => arm.missing, "Bounds: the rate if every missing trial fails, and if every one resolves."],
    [(arm) => arm.standing === "post_hoc", "Post hoc: decided after formal trials had begun."],
    [(arm) => arm.on_overflow, "Where a trial overflowed, its rerun's outcome replaces it and both costs count."],
    [(arm) => arm.repeats > 1, "With repeats, each task counts once, by its mean."],
    [(arm) => arm.imported === "outcomes", "Imported outcomes are taken as given: swetrial did not grade them."],
    [(arm) => arm.standing === "reference", `Reference: from ${[...sources].join("; ")}; never tested as if paired.`],
  ];
  return notes.filter(([applies]) => arms.some(applies)).map(([, note]) => note);
}

function timingOf(amendment: Pick<Amendment, "class" | "after_imports">): string {
  const seen = amendment.class === "post_hoc" ? "" : amendment.after_imports.join(", ");
  return AMENDMENT_CLASSES[amendment.class] + (seen && ` but after the import of ${seen}`);
}

function pricesNote(prices: NonNullable<Report["prices"]>): string {
  const each = Object.entries(prices).map(([tokens, price]) => `${show.words(tokens)} ${price}`);
  return `Repriced: the token counts, at these US dollars a million: ${each.join(", ")}.`;
}

function spendNote({ spend }: Provenance): string {
  const doubtful = spend.possibly_billed + spend.in_flight;
  const parts = [
    `${show.dollars(spend.confirmed)} confirmed`,
    doubtful > 0 && `up to ${show.dollars(doubtful)} more for calls that were possibly billed`,
    spend.unpriced_calls > 0 && `an unknown amount for ${show.counted(spend.unpriced_calls, "call")} with no prices`,
  ];
  return `Spend, in all splits: ${parts.filter(Boolean).join(", and ")}`;
}
