import type { Strategy } from "./strategy.ts";

const SHOWN_OUTPUTS = 2;
const HIDDEN = "[old output hidden]";

/** Hides all but the last outputs, and calls no model. */
export const mask: Strategy = {
  start: () => ({ compact: () => ({ method: "mask", text: "" }) }),
  keep(history) {
    const old = new Set(history.filter((message) => message.role === "tool").slice(0, -SHOWN_OUTPUTS));
    return history.map((message) =>
      message.role === "tool" && old.has(message) ? { ...message, text: HIDDEN } : message,
    );
  },
};
