import type { Strategy } from "./strategy.ts";

const SHOWN_OUTPUTS = 2;

/** Hides all but the last outputs, and calls no model. */
export const mask: Strategy = {
  compact: () => ({ summary: "", notes: { method: "mask" } }),
  keep({ steps }) {
    const calls = steps.flatMap((step) => step.calls);
    for (const call of calls.slice(0, -SHOWN_OUTPUTS)) call.output = "[old output hidden]";
    return steps;
  },
};
