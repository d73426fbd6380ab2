import { type ContextConfig, defaultThreshold, type ModelConfig } from "../protocol/config.ts";
import { hashValue } from "../protocol/hash.ts";
import type { ArmRequest, Context, Experiment } from "./experiment.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { findClash } from "./names.ts";
import type { Arm, Comparison, Plan, Reference } from "./plan.ts";

const MAX_ARMS = 100;
const LIMITS = { steps: 250, cost_per_task: null, command_seconds: 60, trial_minutes: 120, format_errors: 3 };
export const DEFAULT_CONTAINER = { memory_gb: 16, processes: 8192 };
const GRADING = { ...DEFAULT_CONTAINER, seconds: 1800, network: true, sys_admin: false };
const OUTPUT_TOKENS = 16_384;

/** The part of a plan that the experiment file decides alone. */
export type Settings = Omit<Plan, "dataset" | "sample" | "imports" | "exclusions" | "pins" | "fingerprint">;

/** Fills in every default. `imported` names the arms that comparisons may use beside the file's own. */
export function resolveSettings(file: ExperimentFile, imported: readonly string[]): Settings {
  const { experiment } = file;
  const names = Object.keys(experiment.arms);
  if (names.length === 0 || names.length > MAX_ARMS) throw file.refusal(["arms"], `must hold 1 to ${MAX_ARMS} arms`);
  const clash = findClash([...imported, ...names]);
  if (clash) throw file.refusal(["arms", clash[1]], `would share a folder with the arm ${clash[0]}. Rename it`);
  return {
    title: experiment.title ?? file.name,
    question: experiment.question ?? null,
    repeats: experiment.repeats,
    budget: experiment.limits?.budget ?? null,
    platform: experiment.platform,
    grading: { ...GRADING, ...experiment.grading },
    arms: Object.entries(experiment.arms).map(([name, arm]) => resolveArm(file, name, arm ?? {})),
    comparisons: resolveComparisons(file, [...names, ...imported]),
    references: resolveReferences(file),
  };
}

function resolveArm(file: ExperimentFile, name: string, arm: ArmRequest): Arm {
  const { experiment } = file;
  const { budget, ...shared } = experiment.limits ?? {};
  const limits = { ...LIMITS, ...shared, ...arm.limits };
  const model = resolveModel({ ...experiment.model, ...arm.model });
  if (!model.prices && (budget || limits.cost_per_task)) {
    const owner = !budget && arm.limits?.cost_per_task ? ["arms", name] : [];
    throw file.refusal(
      [...owner, "limits", budget ? "budget" : "cost_per_task"],
      `cannot be held, since the arm ${name} has no prices. Add model.prices, or remove this limit`,
    );
  }
  const written = arm.context ?? { strategy: "none" };
  const context = resolveContext(file, ["arms", name, "context"], written);
  const rerunPath = ["arms", name, "on_overflow"];
  const rerun = arm.on_overflow ? resolveContext(file, rerunPath, overlay(written, arm.on_overflow)) : null;
  if (hashValue(rerun) === hashValue(context)) {
    throw file.refusal(rerunPath, "is the same as the arm's context. Give it a larger limit");
  }
  const config = {
    model,
    limits,
    context,
    instructions: (arm.instructions === undefined ? experiment.instructions : arm.instructions) ?? null,
    platform: experiment.platform,
    sandbox: { ...DEFAULT_CONTAINER, ...experiment.sandbox },
    grading: { ...GRADING, ...experiment.grading },
  };
  return { name, config, on_overflow: rerun };
}

function resolveModel({ provider = "openai", prices, ...model }: Experiment["model"]): ModelConfig {
  return {
    provider,
    name: model.name,
    api: model.api ?? (provider === "openai" ? "responses" : "chat"),
    reasoning_effort: model.reasoning_effort ?? null,
    temperature: model.temperature ?? null,
    max_output_tokens: model.max_output_tokens ?? OUTPUT_TOKENS,
    prices: prices ? { cached_input: prices.input, cache_write: prices.input, ...prices } : null,
  };
}

/** A threshold belongs to its limit, and `none` has neither. */
function overlay(context: Context, changes: Partial<Context>): Context {
  const { limit, threshold, ...rest } = context;
  return { ...("limit" in changes || changes.strategy === "none" ? rest : context), ...changes };
}

function resolveContext(file: ExperimentFile, path: string[], context: Context): ContextConfig {
  const { strategy, limit = null, output_cap = strategy === "structured" ? 4000 : 20_000 } = context;
  const threshold = context.threshold ?? (limit && defaultThreshold(limit));
  if (strategy === "none" && threshold !== null) {
    throw file.refusal(path, "sets a limit or threshold, but the strategy none never compacts. Choose another");
  }
  if (limit !== null && threshold !== null && threshold >= limit) {
    throw file.refusal([...path, "threshold"], `must be below the limit of ${limit}`);
  }
  return { strategy, limit, threshold, output_cap };
}

function resolveComparisons(file: ExperimentFile, arms: string[]): Comparison[] {
  const seen = new Set<string>();
  return (file.experiment.comparisons ?? []).map(({ arm, baseline, margin = null }, index) => {
    const refusal = (problem: string) => file.refusal(["comparisons", index], problem);
    const unknown = [arm, baseline].find((name) => !arms.includes(name));
    if (unknown) throw refusal(`names ${unknown}, which is not one of the arms: ${arms.join(", ")}`);
    if (arm === baseline) throw refusal("compares an arm with itself");
    if (seen.has(`${arm}/${baseline}`)) throw refusal("repeats an earlier comparison. Keep one");
    seen.add(`${arm}/${baseline}`);
    return { arm, baseline, margin };
  });
}

function resolveReferences(file: ExperimentFile): Reference[] {
  const references = file.experiment.references ?? [];
  const clash = findClash(references.map(({ name }) => name));
  if (clash) throw file.refusal(["references"], `holds two figures named ${clash[0]}. Rename one`);
  return references.map((reference, index) => {
    if (reference.resolved > reference.tasks) throw file.refusal(["references", index], "resolves more than its tasks");
    return { cost_per_task: null, ...reference };
  });
}
