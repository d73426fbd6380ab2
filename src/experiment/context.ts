import { z } from "zod";
import type { ContextConfig } from "../formats/context.ts";
import { defaultThreshold, Strategy } from "../formats/context.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { count } from "./fields.ts";

export const ContextSection = z.strictObject({
  strategy: Strategy,
  limit: count.nullish().describe("Tokens of one call's input and output. Without it, the server's window."),
  threshold: count.nullish().describe("Compact past this. Default: the larger of limit - 16384 and limit / 2."),
  output_cap: count.optional().describe("How much of one tool output enters the context."),
});
export type ContextSection = z.infer<typeof ContextSection>;

/** A threshold belongs to its limit, and `none` has neither. */
export function overlay(context: ContextSection, changes: Partial<ContextSection>): ContextSection {
  const { limit, threshold, ...rest } = context;
  return { ...("limit" in changes || changes.strategy === "none" ? rest : context), ...changes };
}

export function resolveContext(file: ExperimentFile, path: string[], context: ContextSection): ContextConfig {
  const { strategy, limit = null } = context;
  const output_cap = context.output_cap ?? file.defaults.output_cap[strategy === "structured" ? strategy : "other"];
  const threshold = context.threshold ?? (limit && defaultThreshold(limit));
  if (strategy === "none" && threshold !== null) {
    throw file.refusal(path, "sets a limit or threshold, but the strategy none never compacts. Choose another");
  }
  if (limit !== null && threshold !== null && threshold >= limit) {
    throw file.refusal([...path, "threshold"], `must be below the limit of ${limit}`);
  }
  return { strategy, limit, threshold, output_cap };
}
