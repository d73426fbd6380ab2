import { hashValue } from "../formats/hash.ts";
import { findClash } from "../formats/names.ts";
import type { Arm, Comparison, Plan, Reference } from "../formats/plan.ts";
import { overlay, resolveContext } from "./context.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { resolveModel } from "./model.ts";
import type { ArmRequest } from "./schema.ts";

const MAX_ARMS = 100;

/** The part of a plan that the experiment file decides alone. */
export type Settings = Omit<Plan, "dataset" | "sample" | "imports" | "exclusions" | "pins" | "fingerprint">;

/** Fills in every default. `imported` names the arms that comparisons may use beside the file's own. */
export function resolveSettings(file: ExperimentFile, imported: readonly string[]): Settings {
  const { request, defaults } = file;
  const names = Object.keys(request.arms);
  if (names.length === 0 || names.length > MAX_ARMS) throw file.refusal(["arms"], `must hold 1 to ${MAX_ARMS} arms`);
  const clash = findClash([...imported, ...names]);
  if (clash) throw file.refusal(["arms", clash[1]], `would share a folder with the arm ${clash[0]}. Rename it`);
  return {
    title: request.title ?? file.experiment.name,
    question: request.question ?? null,
    repeats: request.repeats ?? defaults.repeats,
    budget: request.limits?.budget ?? null,
    platform: request.platform ?? defaults.platform,
    grading: { ...defaults.grading, ...request.grading },
    arms: Object.entries(request.arms).map(([name, arm]) => resolveArm(file, name, arm ?? {})),
    comparisons: resolveComparisons(file, [...names, ...imported]),
    references: resolveReferences(file),
  };
}

function resolveArm(file: ExperimentFile, name: string, arm: ArmRequest): Arm {
  const { request, defaults } = file;
  const { budget, ...shared } = request.limits ?? {};
  const limits = { ...defaults.limits, ...shared, ...arm.limits };
  const model = resolveModel(defaults.model, request.model, arm.model ?? {});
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
    instructions: (arm.instructions === undefined ? request.instructions : arm.instructions) ?? null,
    platform: request.platform ?? defaults.platform,
    sandbox: { ...defaults.sandbox, ...request.sandbox },
    grading: { ...defaults.grading, ...request.grading },
  };
  return { name, config, on_overflow: rerun };
}

function resolveComparisons(file: ExperimentFile, arms: string[]): Comparison[] {
  const seen = new Set<string>();
  return (file.request.comparisons ?? []).map(({ arm, baseline, margin = null }, index) => {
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
  const references = file.request.references ?? [];
  const clash = findClash(references.map(({ name }) => name));
  if (clash) throw file.refusal(["references"], `holds two figures named ${clash[0]}. Rename one`);
  return references.map((reference, index) => {
    if (reference.resolved > reference.tasks) throw file.refusal(["references", index], "resolves more than its tasks");
    return { cost_per_task: null, ...reference };
  });
}
