import type { Arm } from "../../../src/formats/plan.ts";
import { Context } from "./context.ts";
import { loadKit, openingOf } from "./kit.ts";

/** Throws as a trial's start would, for a strategy's file that does not load or cannot begin a compaction. */
export async function rehearseStrategies(arms: readonly Arm[]): Promise<void> {
  for (const { config, on_overflow } of arms) {
    for (const context of [config.context, on_overflow]) {
      if (context?.source === undefined) continue;
      const kit = await loadKit({ ...config, context }, "");
      new Context(kit, { ...openingOf(kit, "A made-up task."), window: null });
    }
  }
}
