import type { TrialConfig } from "../../../src/formats/config.ts";
import { promptsOf } from "../../prompts/prompts.ts";
import { counterFor } from "./meter.ts";
import { clipTokens } from "./strategies/clip.ts";
import { loadStrategy } from "./strategies/strategies.ts";
import type { Helpers, Strategy } from "./strategies/strategy.ts";
import { Toolbox } from "./tools.ts";

/** A trial's configuration, with its strategy, prompts and tools ready for use. */
export interface Setup {
  config: TrialConfig;
  strategy: Strategy;
  helpers: Helpers;
  toolbox: Toolbox;
}

export async function setUp(config: TrialConfig, trialKey: string): Promise<Setup> {
  const [strategy, count] = await Promise.all([
    loadStrategy(config.context, trialKey),
    counterFor(config.context.strategy),
  ]);
  const helpers: Helpers = {
    count,
    clip: (text, tokens) => clipTokens(text, tokens, count),
    prompt: promptsOf(config),
  };
  return { config, strategy, helpers, toolbox: new Toolbox(strategy.tools ?? [], config.tools ?? {}) };
}

/** The two messages that open every request. */
export function openingOf({ config, strategy, helpers }: Setup, problem: string): { system: string; task: string } {
  const common = helpers.prompt("system", { seconds: config.limits.command_seconds });
  const system = [common, strategy.instructions?.(helpers), config.instructions].filter(Boolean).join("\n\n");
  return { system, task: helpers.prompt("task", { problem }) };
}
