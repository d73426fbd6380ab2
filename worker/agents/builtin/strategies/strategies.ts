import type { ContextConfig, Strategy as Name } from "../../../../src/formats/context.ts";
import { handoff } from "./handoff.ts";
import { mask } from "./mask.ts";
import type { Strategy } from "./strategy.ts";
import { structured } from "./structured.ts";

// What the model sees of a long history is a strategy's matter. strategy.ts has the interface, and file-strategy.ts
// gives it to a user's file, which runs in a sandbox.

const BUILT_IN: Record<Name, Strategy> = { none: {}, handoff, structured, mask };

/** `seed` decides what `Math.random` gives a strategy from a file. */
export async function loadStrategy({ strategy, source }: ContextConfig, seed: string): Promise<Strategy> {
  if (source === undefined) return BUILT_IN[strategy as Name];
  const { loadFileStrategy } = await import("./file-strategy.ts");
  return loadFileStrategy(strategy, source, seed);
}

export function compacts(strategy: Strategy): boolean {
  return Boolean(strategy.compact ?? strategy.keep);
}
