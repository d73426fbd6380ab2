// Turns a validated experiment file into a plan's settings: fills in the defaults, and reads the files that it names.

import { runnable } from "../formats/context.ts";
import { hashValue } from "../formats/hash.ts";
import { findClash } from "../formats/names.ts";
import type { Arm, Comparison, Plan, Reference } from "../formats/plan.ts";
import { resolveAgent } from "./agent.ts";
import { overlay, resolveContext } from "./context.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { MAX_ARMS } from "./matrix.ts";
import { checkModelSection, resolveModel } from "./model.ts";
import { refuseUnusedPrompts, resolvePrompts } from "./prompts.ts";
import type { ArmRequest } from "./schema.ts";
import { resolveTools } from "./tools.ts";

/** Every ledger entry holds the whole plan, and every job its arm's part. */
const MAX_MEGABYTES = 10;

/** The part of a plan that the experiment file decides alone. */
export type PlanSettings = Omit<Plan, "dataset" | "sample" | "imports" | "exclusions" | "pins" | "fingerprint">;

/** Fills in every default. `imported` names the arms that comparisons may use beside the file's own. */
export function resolveSettings(file: ExperimentFile, imported: readonly string[]): PlanSettings {
  const { request, defaults } = file;
  const names = Object.keys(request.arms);
  if (names.length === 0 || names.length > MAX_ARMS) throw file.refusal(["arms"], `must hold 1 to ${MAX_ARMS} arms`);
  const clash = findClash([...imported, ...names, ...file.matrices.keys()]);
  if (clash) throw file.refusal(["arms", clash[1]], `would share a folder with the arm ${clash[0]}. Rename it`);
  return {
    title: request.title ?? file.experiment.name,
    question: request.question ?? null,
    repeats: request.repeats ?? defaults.repeats,
    // The key is there even where it is undefined, so that these settings clear an earlier plan's.
    looks: resolveLooks(file),
    budget: request.limits?.budget ?? null,
    platform: request.platform ?? defaults.platform,
    grading: { ...defaults.grading, ...request.grading },
    arms: resolveArms(file),
    comparisons: resolveComparisons(file, [...names, ...imported]),
    references: resolveReferences(file),
  };
}

function resolveLooks(file: ExperimentFile): number | undefined {
  const { looks = 1, comparisons, sample } = file.request;
  if (looks === 1) return undefined;
  if (!comparisons?.length) throw file.refusal(["looks"], "has nothing to test. Add comparisons, or remove it");
  const tasks = Array.isArray(sample.formal) ? sample.formal.length : sample.formal;
  if (looks > tasks) throw file.refusal(["looks"], `is more than the ${tasks} formal tasks. Lower it`);
  return looks;
}

function resolveArms(file: ExperimentFile): Arm[] {
  let bytes = 0;
  const arms = Object.entries(file.request.arms).map(([name, written]) => {
    const arm = resolveArm(file, name, written ?? {});
    bytes += Buffer.byteLength(JSON.stringify(arm));
    if (bytes <= MAX_MEGABYTES * 1e6) return arm;
    throw file.refusal(["arms"], `are over the limit of ${MAX_MEGABYTES} MB, with each arm's files counted for it`);
  });
  refuseUnusedPrompts(file, arms);
  for (const [name, cells] of file.matrices) {
    const ofMatrix = arms.filter((arm) => cells.includes(arm.name));
    refuseTwins(file, name, ofMatrix);
  }
  return arms;
}

/** Arms that a matrix makes the same would be paid for twice, and compared as if they differed. */
function refuseTwins(file: ExperimentFile, matrix: string, arms: Arm[]): void {
  const seen = new Map<string, string>();
  for (const { name, config, on_overflow } of arms) {
    const hash = hashValue([{ ...config, context: runnable(config.context) }, on_overflow && runnable(on_overflow)]);
    const twin = seen.get(hash);
    if (twin) {
      throw file.refusal(
        ["arms", matrix, "matrix"],
        `gives ${twin} and ${name} the same settings. Write that arm apart`,
      );
    }
    seen.set(hash, name);
  }
}

function resolveArm(file: ExperimentFile, name: string, arm: ArmRequest): Arm {
  const { request, defaults } = file;
  const { budget, ...shared } = request.limits ?? {};
  const limits = { ...defaults.limits, ...shared, ...arm.limits };
  const model = resolveModel(defaults.model, request.model, arm.model ?? {});
  const flaw = checkModelSection(model, defaults.model);
  if (flaw) {
    const owner = arm.model && String(flaw.path[0]) in arm.model ? ["arms", name] : [];
    throw file.refusal([...owner, "model", ...flaw.path], flaw.problem);
  }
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
  if (rerun && hashValue(runnable(rerun)) === hashValue(runnable(context))) {
    throw file.refusal(rerunPath, "is the same as the arm's context. Give it a larger limit");
  }
  const agent = resolveAgent(file, name, arm, model);
  const prompts = agent ? undefined : resolvePrompts(file, name, rerun ? [context, rerun] : [context]);
  const tools = agent ? undefined : resolveTools(file, name);
  const config = {
    ...(agent && { agent }),
    model,
    limits,
    context,
    instructions: (arm.instructions === undefined ? request.instructions : arm.instructions) ?? null,
    ...(prompts && { prompts }),
    ...(tools && { tools }),
    platform: request.platform ?? defaults.platform,
    sandbox: { ...defaults.sandbox, ...request.sandbox },
    grading: { ...defaults.grading, ...request.grading },
  };
  return { name, config, on_overflow: rerun };
}

function resolveComparisons(file: ExperimentFile, arms: string[]): Comparison[] {
  const seen = new Set<string>();
  return (file.request.comparisons ?? []).flatMap(({ arm: written, baseline, margin = null }, index) => {
    const refusal = (problem: string) => file.refusal(["comparisons", index], problem);
    const several = file.matrices.get(baseline);
    if (several) throw refusal(`needs one baseline, but ${baseline} has a matrix. Choose one of ${several.join(", ")}`);
    const compared = file.matrices.get(written)?.filter((arm) => arm !== baseline) ?? [written];
    const unknown = [...compared, baseline].find((name) => !arms.includes(name));
    if (unknown) throw refusal(`names ${unknown}, which is not one of the arms: ${arms.join(", ")}`);
    if (compared.length === 0 || compared.includes(baseline)) throw refusal("compares an arm with itself");
    return compared.map((arm) => {
      if (seen.has(`${arm}/${baseline}`)) throw refusal("repeats an earlier comparison. Keep one");
      seen.add(`${arm}/${baseline}`);
      return { arm, baseline, margin };
    });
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
