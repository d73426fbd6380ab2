import { z } from "zod";
import { type ContextConfig, StrategyName } from "../formats/context.ts";
import { defaultThreshold } from "../formats/context-limits.ts";
import { compileStrategy } from "../formats/strategy-source.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { type Path, positiveInt } from "./fields.ts";
import { readPlanText } from "./plan-files.ts";

const StrategyFile = z.string().regex(/\.[cm]?[jt]s$/, { abort: true });

export const ContextSection = z.strictObject({
  // An arm may leave it to its matrix.
  strategy: z
    .union([StrategyName, StrategyFile], {
      error: `must be one of ${StrategyName.options.join(", ")}, or a .ts or .js file`,
    })
    .optional(),
  limit: positiveInt.nullish().describe("Tokens of one call's input and output. Without it, the server's window."),
  threshold: positiveInt.nullish().describe("Compact past this. Default: the larger of limit - 16384 and limit / 2."),
  output_cap: positiveInt.optional().describe("How much of one tool output enters the context."),
});
export type ContextSection = z.infer<typeof ContextSection>;

/** An arm's context with `on_overflow`'s changes. A new limit drops the old threshold, and `none` drops both. */
export function overlay(context: ContextSection, changes: ContextSection): ContextSection {
  const { limit, threshold, ...rest } = context;
  return { ...("limit" in changes || changes.strategy === "none" ? rest : context), ...changes };
}

export function resolveContext(file: ExperimentFile, path: Path, context: ContextSection): ContextConfig {
  const { strategy, limit = null } = context;
  if (strategy === undefined) throw file.refusal([...path, "strategy"], "is missing");
  const output_cap = context.output_cap ?? file.defaults.output_cap[strategy === "structured" ? strategy : "other"];
  const threshold = context.threshold ?? (limit && defaultThreshold(limit));
  if (strategy === "none" && threshold !== null) {
    throw file.refusal(path, "sets a limit or threshold, but the strategy none never compacts. Choose another");
  }
  if (limit !== null && threshold !== null && threshold >= limit) {
    throw file.refusal([...path, "threshold"], `must be below the limit of ${limit}`);
  }
  const resolved = { strategy, limit, threshold, output_cap };
  if (StrategyName.safeParse(strategy).success) return resolved;
  return { ...resolved, source: readStrategy(file, [...path, "strategy"], strategy) };
}

/** The file is only parsed here. Running it is left to a trial. */
function readStrategy(file: ExperimentFile, path: Path, named: string): string {
  const source = readPlanText(file.mention(path, named));
  if (source.trim() === "") throw file.refusal(path, `names ${named}, which is empty`);
  const compiled = compileStrategy(source);
  if ("problem" in compiled)
    throw file.refusal(path, `cannot be loaded. ${named}:${compiled.line}: ${compiled.problem}`);
  return `${source.trimEnd()}\n`;
}
