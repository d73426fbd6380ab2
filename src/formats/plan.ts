import { z } from "zod";
import { GradingConfig, Platform, TrialConfig } from "./config.ts";
import { ContextConfig } from "./context.ts";
import { Fingerprint } from "./fingerprint.ts";

export const Split = z.enum(["tuning", "formal"]);
export type Split = z.infer<typeof Split>;

export const Arm = z.object({
  name: z.string(),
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
  sha256: z.string(),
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
    formal: z.array(z.string()),
    tuning: z.array(z.string()),
  }),
  repeats: z.int().positive(),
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
  pins: Pins,
  fingerprint: Fingerprint,
});
export type Plan = z.infer<typeof Plan>;

/** The tasks that a split's rates are taken over. */
export function tasksOf(plan: Plan, split: Split): string[] {
  const excluded = new Set(plan.exclusions.map(({ task }) => task));
  return plan.sample[split].filter((task) => !excluded.has(task));
}
