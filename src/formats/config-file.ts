import { z } from "zod";
import { GradingConfig, Platform, TrialConfig } from "./config.ts";
import { runnable } from "./context.ts";
import { agentCode } from "./fingerprint.ts";
import { hashValue } from "./hash.ts";
import type { ExitReason } from "./journal.ts";
import type { Prices } from "./model.ts";
import type { Arm, Plan } from "./plan.ts";
import type { AgentSplit } from "./trial-id.ts";
import { withoutDefaults } from "./without-defaults.ts";

/** The harness of every configuration that names none. */
const FIRST_HARNESS = "5.0.2";

const common = {
  version: z.literal(1),
  dataset: z.string(),
  harness: z.string().optional(),
  /** Which of the plan's regrades gave these verdicts, from 1. */
  regrade: z.int().optional(),
};

/** What a configuration hash covers. It is stored as `config.json` beside the trials that it made. */
export const ConfigFile = z.discriminatedUnion("source", [
  z.object({
    ...common,
    source: z.literal("agent"),
    config: TrialConfig,
    prompts: z.string().nullable(),
    /** From version 2, in tuning: the code that the agent ran, its prompts included. */
    code: z.string().optional(),
  }),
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
  return hashValue(withoutDefaults(ConfigFile, configFile)).slice(0, 12);
}

/** Covers what decides the agent's run, and leaves out what decides only its price or its grading. */
export function runHash(configFile: ConfigFile): string {
  const { harness, regrade, ...rest } = withoutDefaults(ConfigFile, configFile);
  if (rest.source !== "agent") return hashValue({ ...rest, grading: null }).slice(0, 12);
  const { model, context } = rest.config;
  const config = { ...rest.config, grading: null, model: { ...model, prices: null }, context: runnable(context) };
  return hashValue({ ...rest, config }).slice(0, 12);
}

/** Covers what decides the verdict of a given patch. */
export function gradingHash(configFile: ConfigFile): string {
  const { grading } = configFile.source === "agent" ? configFile.config : configFile;
  return hashValue([withoutDefaults(GradingConfig, grading), configFile.harness, configFile.regrade]);
}

export function pricesOf(configFile: ConfigFile): Prices | null {
  return configFile.source === "agent" ? configFile.config.model.prices : null;
}

/** Outside the formal split the hash covers the code, so changed code runs anew. Finished formal trials are kept. */
export function agentConfigFile(plan: Plan, split: AgentSplit, config: TrialConfig): AgentConfigFile {
  const code = split !== "formal" ? agentCode(plan.fingerprint, config) : undefined;
  const prompts = split !== "formal" && !code ? plan.fingerprint.prompts : null;
  return { ...commonOf(plan), source: "agent", config, prompts, code };
}

export function rerunConfigFile(plan: Plan, split: AgentSplit, arm: Arm): AgentConfigFile | null {
  return arm.on_overflow && agentConfigFile(plan, split, { ...arm.config, context: arm.on_overflow });
}

/** For patches or outcomes that no agent of ours made: controls and imports. */
export function suppliedConfigFile(
  plan: Plan,
  source: SuppliedConfigFile["source"],
  origin: string,
): SuppliedConfigFile {
  return { ...commonOf(plan), source, platform: plan.platform, grading: plan.grading, origin };
}

function commonOf({ dataset, fingerprint: { harness } }: Plan) {
  return { version: 1 as const, dataset: dataset.records, harness: harness === FIRST_HARNESS ? undefined : harness };
}

/** Only the exit reason decides a rerun, never the verdict. */
export function overflowed(reason: ExitReason | null): boolean {
  return reason === "context_overflow" || reason === "compaction_failed";
}
