import { z } from "zod";
import { GradingConfig, Platform, TrialConfig } from "./config.ts";
import { ContextConfig } from "./context.ts";
import { EarlierOutcomes } from "./draw.ts";
import { Fingerprint } from "./fingerprint.ts";
import { ImportRecord } from "./import-record.ts";

export const Split = z.enum(["tuning", "formal"]);
export type Split = z.infer<typeof Split>;

export const Arm = z.object({
  name: z.string(),
  /** The folder of its formal trials, where it had another name when they began. */
  stored_as: z.string().optional(),
  config: TrialConfig,
  /** The context under which a trial that overflowed is run again. */
  on_overflow: ContextConfig.nullable(),
});
export type Arm = z.infer<typeof Arm>;

/** An arm whose trials another agent ran. */
export const ImportedArm = z.object({
  name: z.string(),
  split: Split,
  kind: z.enum(["predictions", "outcomes"]),
  /** Of its first file. */
  sha256: z.string(),
  files: z.array(ImportRecord).optional(),
  repeats: z.int().positive().optional(),
});
export type ImportedArm = z.infer<typeof ImportedArm>;

export const Comparison = z.object({ arm: z.string(), baseline: z.string(), margin: z.number().nullable() });
export type Comparison = z.infer<typeof Comparison>;

/** A figure from elsewhere: shown beside the arms, and never tested against them. */
export const Reference = z.object({
  name: z.string(),
  source: z.string(),
  tasks: z.int().positive(),
  resolved: z.int().nonnegative(),
  cost_per_task: z.number().nullable(),
});
export type Reference = z.infer<typeof Reference>;

/** Stored patches that are graded again: those of `tasks`, in each of `runs`. */
export const Regrade = z.object({
  split: Split,
  /** The names that the arms had, for people. */
  arms: z.array(z.string()),
  /** Each is an arm's folder and its `runHash`, joined by a slash. */
  runs: z.array(z.string()),
  tasks: z.array(z.string()),
  /** For imported predictions. An arm of our own is graded as its plan says. */
  grading: GradingConfig,
  harness: z.string().optional(),
});
export type Regrade = z.infer<typeof Regrade>;

export const Pins = z.object({
  /** From an image's name to its registry digest or, for a local image, its id. */
  images: z.record(z.string(), z.string()),
  /** From `provider/model` to the context window that its server gave; null where it gave none. */
  windows: z.record(z.string(), z.int().nullable()),
});
export type Pins = z.infer<typeof Pins>;

/** The experiment with every default filled in, as each ledger entry stores it. */
export const Plan = z.object({
  title: z.string(),
  question: z.string().nullable(),
  dataset: z.object({
    source: z.string(),
    revision: z.string().nullable(),
    /** The hash of the tasks, whatever the file's format and order. */
    records: z.string(),
    tasks: z.int(),
  }),
  sample: z.object({
    seed: z.int(),
    stratify_by: z.string().nullable(),
    /** With strata from earlier outcomes. */
    outcomes: EarlierOutcomes.optional(),
    formal: z.array(z.string()),
    tuning: z.array(z.string()),
  }),
  repeats: z.int().positive(),
  /** Planned looks at the comparisons; absent for one. */
  looks: z.int().optional(),
  /** US dollars, for both splits. */
  budget: z.number().nullable(),
  /** Every arm's configuration repeats these two; controls and imported predictions use them as they are. */
  platform: Platform,
  grading: GradingConfig,
  arms: z.array(Arm),
  imports: z.array(ImportedArm),
  comparisons: z.array(Comparison),
  references: z.array(Reference),
  exclusions: z.array(z.object({ task: z.string(), reason: z.string() })),
  /** Oldest first. */
  regrades: z.array(Regrade).optional(),
  pins: Pins,
  fingerprint: Fingerprint,
});
export type Plan = z.infer<typeof Plan> & {
  /** Never stored: in a plan for tuning, the prompts under which version 1 passes still count. */
  version_1_prompts?: string;
};

/** The tasks that a split's rates are taken over. */
export function tasksOf(plan: Plan, split: Split): string[] {
  const excluded = new Set(plan.exclusions.map(({ task }) => task));
  return plan.sample[split].filter((task) => !excluded.has(task));
}

/** The configurations that a plan's agents run under, those of reruns included. */
export function configsOf(arms: readonly Arm[]): TrialConfig[] {
  return arms.flatMap(({ config, on_overflow }) => [
    config,
    ...(on_overflow ? [{ ...config, context: on_overflow }] : []),
  ]);
}

/** Each task with each repeat, counted from 1. */
export function slotsOf(tasks: readonly string[], repeats: number): { task: string; repeat: number }[] {
  return tasks.flatMap((task) => Array.from({ length: repeats }, (_, index) => ({ task, repeat: index + 1 })));
}

export function mostRepeats(trials: readonly { repeat: number }[]): number {
  return trials.reduce((most, { repeat }) => Math.max(most, repeat), 1);
}

/** A version 1 import does not say how many repeats it has. */
export function repeatsOf(arm: ImportedArm, imported: readonly { repeat: number }[]): number {
  return arm.repeats ?? (arm.kind === "predictions" ? 1 : mostRepeats(imported));
}
