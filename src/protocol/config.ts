import { z } from "zod";

// These are resolved values, with no defaults: a stored configuration must mean the same in every release.

const count = z.int().positive();
const dollars = z.number().nonnegative();

/** US dollars a million tokens. */
export const Prices = z.strictObject({ input: dollars, cached_input: dollars, cache_write: dollars, output: dollars });
export type Prices = z.infer<typeof Prices>;

export const ModelConfig = z.strictObject({
  /** The worker reads PROVIDER_API_KEY and PROVIDER_BASE_URL. */
  provider: z.string().regex(/^[a-z][a-z0-9_]*$/),
  name: z.string().min(1),
  api: z.enum(["responses", "chat"]),
  reasoning_effort: z.string().nullable(),
  temperature: z.number().nonnegative().nullable(),
  /** Every call has an output cap, so that its worst case can be reserved from the budget. */
  max_output_tokens: count,
  prices: Prices.nullable(),
});
export type ModelConfig = z.infer<typeof ModelConfig>;

export const TrialLimits = z.strictObject({
  steps: count,
  cost_per_task: z.number().positive().nullable(),
  command_seconds: z.number().positive(),
  trial_minutes: z.number().positive(),
  /** Malformed replies in a row that end a trial. */
  format_errors: count,
});
export type TrialLimits = z.infer<typeof TrialLimits>;

export const Strategy = z.enum(["none", "handoff", "structured", "mask"]);
export type Strategy = z.infer<typeof Strategy>;

export const ContextConfig = z.strictObject({
  strategy: Strategy,
  /** Null under `none`, and where the window is to be read from the server. */
  limit: count.nullable(),
  threshold: count.nullable(),
  /** How much of one tool output enters the context: characters under `structured`, otherwise bytes. */
  output_cap: count,
});
export type ContextConfig = z.infer<typeof ContextConfig>;

export function defaultThreshold(limit: number): number {
  return Math.max(limit - 16_384, Math.floor(limit / 2), 1);
}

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
