import { existsSync } from "node:fs";
import { parse } from "node:path";
import { Refusal } from "../formats/errors.ts";
import type { Rates } from "../formats/model.ts";
import { FolderName } from "../formats/names.ts";
import type { Split } from "../formats/plan.ts";
import { type Report, reportOf } from "../report/report.ts";
import type { ReportSource } from "../report/sources/source.ts";
import { checkOptions } from "./options.ts";
import { exists, inProject, locate, type ProjectOptions } from "./project.ts";

export interface ReportOptions extends ProjectOptions {
  split?: Split;
  /** Exploratory comparisons to add, between rows by name. */
  compare?: { arm: string; baseline: string }[];
  /** Prices the stored tokens again. A table needs its `model` where the arms have several. */
  prices?: (Rates & { model?: string })[];
  /** How many tasks were run, for a file that names only some of them. */
  tasks?: number;
}

/** The figures of an experiment, of a file or folder of outcomes, or of `published`. */
export async function report(target: string, options: ReportOptions = {}): Promise<Report> {
  checkOptions(options);
  const source = await sourceOf(target, options);
  const comparisons = withAsked(source.comparisons, options.compare ?? []);
  return reportOf({ ...source, comparisons, ...priceTables(source, options.prices ?? []) });
}

/** The path that `target` stands for, or undefined where it is the name of an experiment. */
export function fileNamedBy(target: string, options: ProjectOptions): string | undefined {
  const path = inProject(target, options);
  if (/[\\/]|\.(csv|tsv|jsonl?|ndjson|parquet)$/i.test(target)) return path;
  return target === "published" || !existsSync(path) || isExperiment(target, options) ? undefined : path;
}

function isExperiment(name: string, options: ProjectOptions): boolean {
  return FolderName.safeParse(name).success && exists(locate(name, options));
}

async function sourceOf(target: string, options: ReportOptions): Promise<ReportSource> {
  const { split } = options;
  const file = fileNamedBy(target, options);
  if (file !== undefined) {
    if (/\.ya?ml$/.test(file)) throw new Refusal(`Give the experiment's name, not its file: ${parse(file).name}`);
    if (split) throw new Refusal("A table of outcomes has no splits. Leave out --split.");
    return (await import("../report/sources/outcomes.ts")).outcomesSource(file, options.tasks);
  }
  if (options.tasks) throw new Refusal("An experiment's plan says which tasks count. Leave out --tasks.");
  if (target === "published") {
    if (split === "tuning") throw new Refusal("The published figures have no tuning split. Leave out --split.");
    return (await import("../report/sources/published.ts")).publishedSource();
  }
  const experiment = locate(target, options);
  const tries = split ? undefined : (await import("../report/sources/tries.ts")).triesSource(experiment);
  return tries ?? (await import("../report/sources/experiment.ts")).experimentSource(experiment, split);
}

/** Adds the pairs that the caller asked for. One that the plan already compares keeps its standing. */
function withAsked(planned: ReportSource["comparisons"], asked: NonNullable<ReportOptions["compare"]>) {
  const comparisons = [...planned];
  for (const { arm, baseline } of asked) {
    if (arm === baseline) throw new Refusal("--compare takes two different arms: ARM BASELINE.");
    const isNew = !comparisons.some((one) => one.arm === arm && one.baseline === baseline);
    if (isNew) comparisons.push({ arm, baseline, margin: null, standing: "exploratory" });
  }
  return comparisons;
}

/** One model's prices are never applied to another. */
function priceTables(
  { rows, prices }: ReportSource,
  tables: NonNullable<ReportOptions["prices"]>,
): Pick<ReportSource, "prices" | "model_prices"> {
  if (tables.length === 0) return { prices };
  const models = [...new Set(rows.flatMap(({ settings }) => settings.model ?? []))];
  const byModel = new Map<string, Rates>();
  for (const { model: named, ...table } of tables) {
    if (named === undefined && models.length > 1) {
      const each = models.map((model) => `--prices ${model}:input=...,output=...`).join(" ");
      throw new Refusal(`The arms use ${models.length} models, and each needs its own prices, or none: ${each}`);
    }
    if (named !== undefined && !models.includes(named)) {
      throw new Refusal(
        `--prices names ${named}, which no arm uses. The models are: ${models.join(", ") || "unknown"}.`,
      );
    }
    const model = named ?? models[0] ?? "";
    if (byModel.has(model)) throw new Refusal("--prices gives one model two tables. Keep one.");
    byModel.set(model, table);
  }
  return models.length > 1 ? { prices: null, model_prices: byModel } : { prices: [...byModel.values()][0] ?? null };
}
