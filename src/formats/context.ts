import { z } from "zod";
import { event } from "./event.ts";
import { State } from "./state.ts";

const count = z.int().positive();

export const Strategy = z.enum(["none", "handoff", "structured", "mask"]);
export type Strategy = z.infer<typeof Strategy>;

export const ContextConfig = z.strictObject({
  strategy: Strategy,
  /** Null under `none`, and where the window is to be read from the server. */
  limit: count.nullable(),
  threshold: count.nullable(),
  /** How much of one tool output enters the context: characters under `structured`, otherwise bytes. */
  output_cap: count,
});
export type ContextConfig = z.infer<typeof ContextConfig>;

export function defaultThreshold(limit: number): number {
  return Math.max(limit - 16_384, Math.floor(limit / 2), 1);
}

/** What the journal holds of the history being replaced. */
export const CONTEXT_EVENTS = [
  /** `text` is what replaces the history; `state` is the structured state's new version, where there is one. */
  event("compaction", {
    method: z.enum(["patch", "rebuild", "handoff", "mask"]),
    text: z.string(),
    state: State.optional(),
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
