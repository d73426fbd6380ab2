import { z } from "zod";
import { GradingConfig, Platform, TrialConfig } from "./config.ts";
import { hashValue } from "./hash.ts";
import type { ExitReason } from "./journal.ts";
import type { Arm, Plan, Split } from "./plan.ts";

const common = { version: z.literal(1), dataset: z.string() };

/** What a configuration hash covers. It is stored as `config.json` beside the trials that it made. */
export const ConfigFile = z.discriminatedUnion("source", [
  z.object({ ...common, source: z.literal("agent"), config: TrialConfig, prompts: z.string().nullable() }),
  z.object({
    ...common,
    source: z.enum(["gold", "noop", "predictions", "outcomes"]),
    platform: Platform,
    grading: GradingConfig,
    /** Tells one imported file, or one round of controls, from another. */
    origin: z.string(),
  }),
]);
export type ConfigFile = z.infer<typeof ConfigFile>;
export type AgentConfigFile = Extract<ConfigFile, { source: "agent" }>;
export type SuppliedConfigFile = Exclude<ConfigFile, AgentConfigFile>;

export function configHash(configFile: ConfigFile): string {
  return hashValue(configFile).slice(0, 12);
}

/** Edited prompts make a new tuning pass. In the formal split they are an amendment, which keeps finished trials. */
export function agentConfigFile(plan: Plan, split: Split, config: TrialConfig): AgentConfigFile {
  const prompts = split === "tuning" ? plan.fingerprint.prompts : null;
  return { version: 1, dataset: plan.dataset.records, source: "agent", config, prompts };
}

export function rerunConfigFile(plan: Plan, split: Split, arm: Arm): AgentConfigFile | null {
  return arm.on_overflow && agentConfigFile(plan, split, { ...arm.config, context: arm.on_overflow });
}

export function suppliedConfigFile(
  plan: Plan,
  source: SuppliedConfigFile["source"],
  origin: string,
): SuppliedConfigFile {
  return { version: 1, dataset: plan.dataset.records, source, platform: plan.platform, grading: plan.grading, origin };
}

/** Only the exit reason decides a rerun, never the verdict. */
export function overflowed(reason: ExitReason | null): boolean {
  return reason === "context_overflow" || reason === "compaction_failed";
}
