import type { Costs } from "../analysis/costs.ts";
import type { Interval } from "../analysis/intervals.ts";
import type { Rate } from "../analysis/rates.ts";
import type { Rates } from "../formats/model.ts";
import * as show from "../text/figures.ts";
import { designNotes } from "./designs.ts";
import { type Block, type Column, paragraph, table } from "./document.ts";
import type { ArmReport, Report } from "./report.ts";
import type { ShownContext } from "./sources/source.ts";

/** A line of the table: an arm or, under it, what its rate would be if some of its trials were counted otherwise. */
interface RateLine {
  name: string;
  arm?: ArmReport;
  rate?: Rate;
  bounds?: Interval;
}

/** The report's main table, and plain words for whatever it shows. */
export function rateTable(report: Report): Block[] {
  const { arms } = report;
  const models = [...new Set(arms.flatMap(({ model }) => model ?? []))];
  return [
    ...table(arms.flatMap(linesOf), labelColumns(models.length > 1), figureColumns(arms)),
    ...(models.length === 1 ? [paragraph(`Model: ${models[0]}.`)] : []),
    ...[...contextLegend(arms), ...legend(arms), ...designNotes(report), ...pricesLegend(report)].map(paragraph),
  ];
}

function labelColumns(severalModels: boolean): Column<RateLine>[] {
  return [
    ["Arm", ({ name }) => name],
    ["Standing", ofArm(describeStanding)],
    ["Model", ofArm(({ model }) => (severalModels ? model : null))],
    ["Agent", ofArm(({ agent }) => agent && show.shortened(agent, 40))],
    ["Context", ofArm(contextOf)],
  ];
}

function figureColumns(arms: readonly ArmReport[]): Column<RateLine>[] {
  const costed = arms.some((arm) => arm.cost_total !== null || arm.standing !== "imported");
  const cost = ({ missing }: ArmReport, costs: Costs | null) =>
    missing === 0 && costs ? show.dollars(costs.cost_per_task) : null;
  return [
    ["Resolved", ofRate((rate) => `${show.count(rate.resolved)}/${hasNoTotal(rate) ? "?" : rate.tasks}`)],
    ["Missing", ofRate(({ missing }) => (missing > 0 ? show.count(missing) : null))],
    ["Rate", ofRate(({ missing, rate }) => (missing > 0 ? "unfinished" : show.percent(rate)))],
    ["95% interval", ofRate(({ ci }) => ci && show.percentRange(ci))],
    ["Plain interval", ofRate(({ ci_plain }) => (ci_plain ? show.percentRange(ci_plain) : null))],
    ["Effective tasks", ofRate(({ effective_tasks: tasks }) => (tasks ? show.count(Math.round(tasks)) : null))],
    ["Bounds", boundsCell],
    ["Cost a task", ofArm((arm) => (costed ? cost(arm, arm) : null))],
    ["Repriced", ofArm((arm) => cost(arm, arm.repriced))],
  ];
}

function ofArm(cell: (arm: ArmReport) => string | null) {
  return ({ arm }: RateLine) => (arm ? cell(arm) : null);
}

function ofRate(cell: (rate: Rate) => string | null) {
  return ({ rate }: RateLine) => (rate ? cell(rate) : null);
}

function boundsCell({ rate, bounds }: RateLine): string | null {
  if (bounds) return show.percentRange(bounds);
  return rate?.missing ? show.percentRange(rate.bounds) : null;
}

function hasNoTotal({ rate, missing }: Rate): boolean {
  return rate === null && missing === 0;
}

function linesOf(arm: ArmReport): RateLine[] {
  const { name, without_flagged, without_restarted, restarted, refused_bounds, refused } = arm;
  return [
    { name, arm, rate: arm },
    without_flagged && { name: `${name}, ${without_flagged.flagged} flagged as unresolved`, rate: without_flagged },
    without_restarted && { name: `${name}, ${restarted} restarted as unresolved`, rate: without_restarted },
    refused_bounds && { name: `${name}, ${refused} refused as unknown`, bounds: refused_bounds },
  ].filter((line) => line !== null);
}

function describeStanding({ standing, imported, superseded, stopped }: ArmReport): string {
  const stop = stopped && `stopped early at look ${stopped.look} of ${stopped.looks}`;
  const origin = imported && (standing === "imported" ? null : `imported ${imported}`);
  return [show.words(standing), origin, stop, superseded && "since changed"].filter(Boolean).join(", ");
}

/** A rerun's strategy is named only where it differs from the first run's. */
function contextOf({ agent, context, on_overflow: rerun }: ArmReport): string | null {
  if (agent || !context) return null;
  const described = (one: ShownContext) => (one.strategy === "none" ? "none" : `${one.strategy} ${limitsOf(one)}`);
  if (!rerun) return described(context);
  const sameStrategy = rerun.strategy === context.strategy && rerun.strategy !== "none";
  return `${described(context)}, then ${sameStrategy ? limitsOf(rerun) : described(rerun)}`;
}

function limitsOf({ limit, threshold }: ShownContext): string {
  return limit && threshold ? `${show.thousands(limit)}/${show.thousands(threshold)}` : "at the window";
}

function contextLegend(arms: readonly ArmReport[]): string[] {
  const contexts = arms.flatMap(({ agent, context, on_overflow }) =>
    agent ? [] : [context ?? [], on_overflow ?? []].flat(),
  );
  const managed = contexts.filter(({ strategy }) => strategy !== "none");
  const limited = managed.find(({ limit, threshold }) => limit && threshold);
  const parts = [
    limited &&
      `${limitsOf(limited)} means that the model sees at most ${show.count(limited.limit ?? 0)} tokens, and that the strategy shortens the history once it passes ${show.count(limited.threshold ?? 0)}`,
    managed.some(({ limit }) => !limit) && '"at the window" means that the limit is the model\'s own',
    managed.length < contexts.length && '"none" keeps the whole history',
  ].filter(Boolean);
  return parts.length > 0 ? [`Context: ${parts.join("; ")}.`] : [];
}

/** Only what the table at hand needs explained. */
function legend(arms: readonly ArmReport[]): string[] {
  const sources = new Set(arms.filter(({ standing }) => standing === "reference").map(({ source }) => source));
  const notes: [(arm: ArmReport) => unknown, string][] = [
    [(arm) => arm.missing, "Bounds: the rate if every missing trial fails, and if every one resolves."],
    [(arm) => arm.standing === "post_hoc", "Post hoc: decided after formal trials had begun."],
    [(arm) => arm.on_overflow, "Where a trial overflowed, its rerun's outcome replaces it and both costs count."],
    [(arm) => arm.repeats > 1, "With repeats, each task counts once, by its mean."],
    [
      (arm) => arm.without_flagged,
      "Flagged: the trial did something that casts doubt on its verdict, such as changing the tests.",
    ],
    [(arm) => arm.restarted, "Restarted: the trial was cut off and had to start again, which gave it a second chance."],
    [
      (arm) => arm.refused,
      "Refused: the provider kept refusing one of the trial's requests, and its patch was graded as it stood. The bounds take every such trial as failed, and as resolved.",
    ],
    [(arm) => arm.imported === "outcomes", "Imported outcomes are taken as given: swetrial did not grade them."],
    [
      (arm) => arm.imported === "predictions" && arm.cost_total !== null,
      "The cost of imported patches is what their agent's own output says.",
    ],
    [(arm) => arm.standing === "reference", `Reference: from ${[...sources].join("; ")}; never tested as if paired.`],
  ];
  return notes.filter(([applies]) => arms.some(applies)).map(([, note]) => note);
}

function pricesLegend({ prices, model_prices }: Report): string[] {
  const note = (counts: string, { input, cached_input, cache_write, output }: Rates) =>
    `Repriced: ${counts}, at these US dollars a million: input ${input}, cached input ${cached_input}, cache write ${cache_write}, output ${output}.`;
  if (prices) return [note("the token counts", prices)];
  return Object.entries(model_prices ?? {}).map(([model, table]) => note(`the token counts of ${model}`, table));
}
