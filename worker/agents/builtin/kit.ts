import type { TrialConfig } from "../../../src/formats/config.ts";
import { promptsOf } from "../../prompts/prompts.ts";
import { counterFor } from "./meter.ts";
import { clipTokens } from "./strategies/clip.ts";
import { loadStrategy } from "./strategies/strategies.ts";
import type { Helpers, Strategy } from "./strategies/strategy.ts";
import { Toolbox } from "./tools.ts";

/** What the agent works with: the strategy, prompts and tools that a configuration names, ready for use. */
export interface Kit {
  config: TrialConfig;
  strategy: Strategy;
  helpers: Helpers;
  toolbox: Toolbox;
}

export async function loadKit(config: TrialConfig, trialKey: string): Promise<Kit> {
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
export function openingOf({ config, strategy, helpers }: Kit, problem: string): { system: string; task: string } {
  const common = helpers.prompt("system", { seconds: config.limits.command_seconds });
  const system = [common, strategy.instructions?.(helpers), config.instructions].filter(Boolean).join("\n\n");
  return { system, task: helpers.prompt("task", { problem }) };
}
