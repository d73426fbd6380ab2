import type { ContextConfig, StrategyName } from "../../../../src/formats/context.ts";
import type { Strategy } from "./strategy.ts";

// A strategy decides what the model sees of a long history. strategy.ts has the interface, and each built-in strategy
// is a file with its name. The file-*.ts files run a user's own strategy in a sandbox, behind the same interface.

const BUILT_IN: Record<StrategyName, () => Promise<Strategy>> = {
  none: async () => ({}),
  handoff: async () => (await import("./handoff.ts")).handoff,
  structured: async () => (await import("./structured.ts")).structured,
  mask: async () => (await import("./mask.ts")).mask,
};

/** `seed` decides what `Math.random` gives a strategy from a file. */
export async function loadStrategy({ strategy, source }: ContextConfig, seed: string): Promise<Strategy> {
  if (source === undefined) return BUILT_IN[strategy as StrategyName]();
  const { loadFileStrategy } = await import("./file-strategy.ts");
  return loadFileStrategy(strategy, source, seed);
}

export function compacts(strategy: Strategy): boolean {
  return Boolean(strategy.compact ?? strategy.keep);
}
