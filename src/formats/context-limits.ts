// Trials run this code, so it is kept apart from the schemas in context.ts and is part of the fingerprint.

import type { ContextConfig } from "./context.ts";

/** The limit and threshold of a trial whose server gave this `window`. Null stands for none. */
export function plannedLimits(context: ContextConfig, window: number | null) {
  const limit = context.limit ?? window;
  const { threshold } = context;
  if (limit === null) return { limit, threshold };
  return { limit, threshold: threshold !== null && threshold < limit ? threshold : defaultThreshold(limit) };
}

export function defaultThreshold(limit: number): number {
  return Math.max(limit - 16_384, Math.floor(limit / 2), 1);
}
