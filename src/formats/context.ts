import { z } from "zod";
import { event } from "./event.ts";
import { State } from "./state.ts";

const count = z.int().positive();

export const StrategyName = z.enum(["none", "handoff", "structured", "mask"]);
export type StrategyName = z.infer<typeof StrategyName>;

export const ContextConfig = z.strictObject({
  /** The name of a built-in strategy or, where there is a `source`, the path of its file. */
  strategy: z.string(),
  /** The text of a strategy's file. */
  source: z.string().optional(),
  /** Null under `none`, and where the window is to be read from the server. */
  limit: count.nullable(),
  threshold: count.nullable(),
  /** How much of one tool output enters the context: characters under `structured`, otherwise bytes. */
  output_cap: count,
});
export type ContextConfig = z.infer<typeof ContextConfig>;

/** What decides how a trial runs. A file's path is only a label. */
export function runnable(context: ContextConfig): ContextConfig {
  return context.source === undefined ? context : { ...context, strategy: "file" };
}

/** What the journal holds of what the model saw. */
export const CONTEXT_EVENTS = [
  /** An action's output as it entered the context, where that is not all of it. Version 1 has none. */
  event("shown", { action: z.int(), text: z.string() }),
  /** Why nothing of a reply was run. `step` counts the agent's calls from 1. Version 1 has none. */
  event("malformed", { step: z.int(), problem: z.string() }),
  /** `text` is what replaces the history; `state` is the structured state's new version, where there is one. */
  event("compaction", {
    /** patch, rebuild, handoff or mask; for a strategy from a file, `file` unless it names another. */
    method: z.string(),
    text: z.string(),
    state: State.optional(),
    /** What a strategy from a file remembers. */
    memory: z.unknown().optional(),
    /** The actions whose outputs stay in the context as they were, under a strategy that keeps steps. */
    kept_actions: z.array(z.int()).optional(),
    /** How many of the last actions are repeated after `text`. */
    kept: z.int().default(0),
    /** Why each earlier reply of this compaction was rejected. */
    rejections: z.array(z.string()).default([]),
    /** A handoff in place of a rejected patch. */
    fallback: z.boolean().default(false),
    /** The ids of the state's entries that went stale since its last version, and of those that came back. */
    stale: z.array(z.string()).default([]),
    revived: z.array(z.string()).default([]),
  }),
  /** The last resort, where a compaction left too little room: the history is cut down to `text` with no model. */
  event("trim", { text: z.string() }),
] as const;
