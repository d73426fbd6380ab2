import { z } from "zod";
import { GradingConfig, Platform, TrialConfig } from "../protocol/config.ts";
import type { ExitReason } from "../protocol/events.ts";
import { hashValue } from "../protocol/hash.ts";
import type { Arm, Plan, Split } from "./plan.ts";

const common = { version: z.literal(1), dataset: z.string() };

/** What a configuration hash covers. It is stored as `config.json` beside the trials that it made. */
export const Setup = z.discriminatedUnion("source", [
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
export type Setup = z.infer<typeof Setup>;
export type AgentSetup = Extract<Setup, { source: "agent" }>;
export type GivenSetup = Exclude<Setup, AgentSetup>;

export function configHash(setup: Setup): string {
  return hashValue(setup).slice(0, 12);
}

/** Edited prompts make a new tuning pass. In the formal split they are an amendment, which keeps finished trials. */
export function agentSetup(plan: Plan, split: Split, config: TrialConfig): AgentSetup {
  const prompts = split === "tuning" ? plan.fingerprint.prompts : null;
  return { version: 1, dataset: plan.dataset.records, source: "agent", config, prompts };
}

export function rerunSetup(plan: Plan, split: Split, arm: Arm): AgentSetup | null {
  return arm.on_overflow && agentSetup(plan, split, { ...arm.config, context: arm.on_overflow });
}

export function givenSetup(plan: Plan, source: GivenSetup["source"], origin: string): GivenSetup {
  return { version: 1, dataset: plan.dataset.records, source, platform: plan.platform, grading: plan.grading, origin };
}

/** Only the exit reason decides a rerun, never the verdict. */
export function overflowed(reason: ExitReason | null): boolean {
  return reason === "context_overflow" || reason === "compaction_failed";
}
