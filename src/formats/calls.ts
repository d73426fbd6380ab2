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

/** What some servers refuse in a request, and a trial can do without. `schema` is found in version 1 journals only. */
export const Feature = z.enum([
  "schema",
  "prompt_cache_key",
  "encrypted_reasoning",
  "output_cap_name",
  "stream",
  "stream_options",
  "cache_control",
  "user_after_tool",
]);
export type Feature = z.infer<typeof Feature>;

/** What a reply says of who answered it. */
export const Served = z.object({
  model: z.string().optional(),
  /** The provider that a gateway chose. */
  host: z.string().optional(),
  tier: z.string().optional(),
  /** In US dollars, where a gateway states it. */
  charge: z.number().optional(),
  /** The usage has Claude's fields, so Claude is behind the model's name. */
  claude: z.literal(true).optional(),
});
export type Served = z.infer<typeof Served>;

/** Ties an answer to its `request`, whose worst cost it frees. Version 1 had one call at a time, and no ids. */
const answers = { id: z.int().optional(), reserved: z.number().optional() };
/** Where the server counted a call that gave the agent nothing. */
const billed = { usage: Usage.optional(), cost: z.number().nullable().optional() };

/** What the journal holds of model calls. Calls may overlap. */
export const CALL_EVENTS = [
  /** Written before each HTTP request. With no answer of the same `id` after it, the call was lost in flight. */
  event("request", { id: z.int().optional(), purpose: Purpose, worst_cost: z.number().nullable() }),
  /** `estimate` is the input that we expected. `usage` is null where the server gave none. */
  event("call", {
    ...answers,
    purpose: Purpose,
    reply: Reply,
    usage: Usage.nullable(),
    cost: z.number().nullable(),
    estimate: tokens,
    ms: z.number(),
    served: Served.optional(),
    /** The server could not read the model's tool call, and sent this error for a reply. It costs nothing. */
    unreadable: z.string().optional(),
    /** A finish reason that we do not know. */
    finish: z.string().optional(),
  }),
  event("call_failed", {
    ...answers,
    ...billed,
    message: z.string(),
    overflow: z.boolean(),
    possibly_billed: z.boolean(),
    /** The request that overflowed: its expected input, its output cap, and whether the server blamed that cap. */
    size: z.object({ input: tokens, output: tokens, output_blamed: z.boolean() }).optional(),
    /** What the server does not support, and later requests do without. */
    unsupported: Feature.optional(),
    /** The refusal lasts, and is this trial's own: the trial ends as `refused`. */
    refused: z.literal(true).optional(),
  }),
  /** A tiny test request was answered, so the account works although another was refused. The agent never sees it. */
  event("probe", { ...answers, ...billed }),
  /** The trial is put off, unscored, until the arm's other trials show whether a refusal is its own or the set-up's. */
  event("doubt", { message: z.string() }),
] as const;
