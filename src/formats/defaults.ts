import { z } from "zod";
import { ContainerLimits, GradingConfig, Platform, ScriptTool, TrialLimits } from "./config.ts";
import { SampleRequest } from "./draw.ts";
import { ModelDefaults } from "./model.ts";

/** What a key means where the experiment file leaves it out. The ledger stores them, so a release cannot change them. */
export const Defaults = z.object({
  sample: SampleRequest.pick({ seed: true, tuning: true, stratify_by: true }),
  repeats: z.int(),
  platform: Platform,
  limits: TrialLimits,
  sandbox: ContainerLimits,
  grading: GradingConfig,
  model: ModelDefaults,
  /** By strategy; `other` stands for the rest. */
  output_cap: z.object({ structured: z.int(), other: z.int() }),
  /** The tool that `editor: true` stands for. A plan without it takes the installed one. */
  editor: ScriptTool.optional(),
});
export type Defaults = z.infer<typeof Defaults>;

/** A version 1 ledger stores none, and had these. They never change. */
export const VERSION_1_DEFAULTS: Defaults = {
  sample: { seed: 0, tuning: 0, stratify_by: "repo" },
  repeats: 1,
  platform: "linux/amd64",
  limits: { steps: 250, cost_per_task: null, command_seconds: 60, trial_minutes: 120, format_errors: 3 },
  sandbox: { memory_gb: 16, processes: 8192 },
  grading: { memory_gb: 16, processes: 8192, seconds: 1800, network: true, sys_admin: false },
  model: { provider: "openai", api: { openai: "responses" }, max_output_tokens: 16_384 },
  output_cap: { structured: 4000, other: 20_000 },
};
