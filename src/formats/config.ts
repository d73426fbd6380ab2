import { z } from "zod";
import { ContextConfig } from "./context.ts";
import { ModelConfig } from "./model.ts";

// These are resolved values, with no defaults: a stored configuration must mean the same in every release.

const count = z.int().positive();
export const TrialLimits = z.strictObject({
  steps: count,
  cost_per_task: z.number().positive().nullable(),
  command_seconds: z.number().positive(),
  trial_minutes: z.number().positive(),
  /** Malformed replies in a row that end a trial. */
  format_errors: count,
});
export type TrialLimits = z.infer<typeof TrialLimits>;

export const ContainerLimits = z.strictObject({ memory_gb: z.number().positive(), processes: count });
export type ContainerLimits = z.infer<typeof ContainerLimits>;

export const GradingConfig = ContainerLimits.extend({
  seconds: z.number().positive(),
  network: z.boolean(),
  sys_admin: z.boolean(),
});
export type GradingConfig = z.infer<typeof GradingConfig>;

export const Platform = z.enum(["linux/amd64", "linux/arm64"]);
export type Platform = z.infer<typeof Platform>;

/** All the settings that can affect a trial, and no others. */
export const TrialConfig = z.strictObject({
  model: ModelConfig,
  limits: TrialLimits,
  context: ContextConfig,
  /** Added to the system prompt. */
  instructions: z.string().nullable(),
  platform: Platform,
  sandbox: ContainerLimits,
  grading: GradingConfig,
});
export type TrialConfig = z.infer<typeof TrialConfig>;
