import { z } from "zod";
import { event } from "./event.ts";

const tokens = z.int().nonnegative();

/** `cached_input` and `cache_write` are parts of `input`; `reasoning` is a part of `output`. */
export const Usage = z.object({
  input: tokens,
  cached_input: tokens,
  cache_write: tokens,
  output: tokens,
  reasoning: tokens,
});
export type Usage = z.infer<typeof Usage>;

export const Purpose = z.enum(["agent", "compaction"]);
export type Purpose = z.infer<typeof Purpose>;

export const ToolCall = z.object({ id: z.string(), name: z.string(), arguments: z.string() });
export type ToolCall = z.infer<typeof ToolCall>;

export const Reply = z.object({
  text: z.string(),
  /** Readable reasoning, where the server gives it. */
  reasoning: z.string(),
  tool_calls: z.array(ToolCall),
  cut_off: z.boolean(),
  /** What the server needs sent back beyond the fields above, such as encrypted reasoning. */
  replay: z.unknown().optional(),
});
export type Reply = z.infer<typeof Reply>;

/** The parts of a request that some servers refuse and that a trial can do without. */
export const Feature = z.enum(["schema", "prompt_cache_key", "encrypted_reasoning", "output_cap_name"]);
export type Feature = z.infer<typeof Feature>;

/** What the journal holds of model calls. */
export const CALL_EVENTS = [
  /** Written before each HTTP request. With no `call` or `call_failed` after it, the call was lost in flight. */
  event("request", { purpose: Purpose, worst_cost: z.number().nullable() }),
  /** `estimate` is the input that we expected. `usage` is null where the server gave none. */
  event("call", {
    purpose: Purpose,
    reply: Reply,
    usage: Usage.nullable(),
    cost: z.number().nullable(),
    estimate: tokens,
    ms: z.number(),
  }),
  event("call_failed", {
    message: z.string(),
    overflow: z.boolean(),
    possibly_billed: z.boolean(),
    /** The request that overflowed: its expected input, its output cap, and whether the server blamed that cap. */
    size: z.object({ input: tokens, output: tokens, output_blamed: z.boolean() }).optional(),
    /** What the server does not support, and later requests do without. */
    unsupported: Feature.optional(),
  }),
] as const;
