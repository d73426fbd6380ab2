import { z } from "zod";
import { AgentConfig } from "./agent.ts";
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

/** A tool of the experiment's own, which runs in the task's container. */
export const ScriptTool = z.strictObject({
  description: z.string(),
  /** The JSON Schema of its arguments. */
  parameters: z.record(z.string(), z.unknown()),
  /** The words of the command that is given the script's path, such as `/usr/bin/env python3`. */
  interpreter: z.string(),
  /** The script's text. */
  script: z.string(),
});
export type ScriptTool = z.infer<typeof ScriptTool>;

/** All the settings that can affect a trial, and no others. */
export const TrialConfig = z.strictObject({
  /** Absent for the built-in agent. */
  agent: AgentConfig.optional(),
  model: ModelConfig,
  limits: TrialLimits,
  context: ContextConfig,
  /** Added to the system prompt. */
  instructions: z.string().nullable(),
  /** Templates by name: in place of those in worker/prompts/, or a strategy's own. */
  prompts: z.record(z.string(), z.string()).optional(),
  tools: z.record(z.string(), ScriptTool).optional(),
  platform: Platform,
  sandbox: ContainerLimits,
  grading: GradingConfig,
});
export type TrialConfig = z.infer<typeof TrialConfig>;
