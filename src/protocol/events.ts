import { z } from "zod";
import { State } from "./state.ts";

export const JOURNAL_VERSION = 1;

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

export const FileChange = z.object({
  /** Relative to the repository's root. */
  path: z.string(),
  /** A git mode such as 100644 or 120000; null for a deleted file. */
  mode: z.string().nullable(),
  /** Base64; null for a deleted file, and past the journal's cap. */
  content: z.string().nullable(),
});
export type FileChange = z.infer<typeof FileChange>;

export const ExitReason = z.enum([
  "submitted",
  "step_limit",
  "cost_limit",
  "time_limit",
  "format_errors",
  "context_overflow",
  "compaction_failed",
  "container_killed",
]);
export type ExitReason = z.infer<typeof ExitReason>;

/** An infrastructure fault is not among these: it gives no verdict. */
export const Outcome = z.enum(["resolved", "unresolved", "empty_patch", "did_not_apply", "timed_out"]);
export type Outcome = z.infer<typeof Outcome>;

/** A reason to doubt a verdict. The verdict stands all the same. */
export const Flag = z.object({ kind: z.enum(["test_collision", "test_configuration"]), path: z.string() });
export type Flag = z.infer<typeof Flag>;

export const Verdict = z.object({
  outcome: Outcome,
  flags: z.array(Flag),
  /** The pin of the image that was graded in; null for an empty patch, which needs none. */
  image: z.string().nullable(),
  /** The harness's own files, by name. */
  files: z.record(z.string(), z.string()),
});
export type Verdict = z.infer<typeof Verdict>;

function event<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), /** Milliseconds since 1970. */ at: z.number(), ...shape });
}

export const JournalEvent = z.discriminatedUnion("type", [
  /** The controller's first line. */
  event("open", { version: z.literal(JOURNAL_VERSION), trial: z.string() }),
  /** A worker takes the trial, to solve or to grade it. */
  event("claim", { worker: z.string(), code: z.string() }),
  /** An attempt was given up for a reason that is not the model's. */
  event("fault", { message: z.string() }),
  /** `window` is the context window that was read from the server, where one was. */
  event("start", { image: z.string(), window: z.int().nullable(), system: z.string(), task: z.string() }),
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
  /** One tool call, but for `submit`, which leads to `exit`. `id` counts actions from 1, so that it does not depend on retries and takeovers. */
  event("action", {
    id: z.int().positive(),
    tool_call: z.string(),
    tool: z.string(),
    /** Null for anything but a shell command. */
    command: z.string().nullable(),
    output: z.string(),
    exit_code: z.int().nullable(),
    timed_out: z.boolean(),
    ms: z.number(),
  }),
  /** The repository's files that a shell action changed. It follows every such action, before the next one. */
  event("files", { action: z.int().positive(), changes: z.array(FileChange) }),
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
  /** The container died while this action ran, or before its files were known. */
  event("container_died", { action: z.int().positive() }),
  /** `reason` is null for a patch that no agent of ours made: a control or an imported prediction. */
  event("exit", { reason: ExitReason.nullable(), patch: z.string(), left_out: z.array(z.string()) }),
  event("verdict", Verdict.shape),
]);
export type JournalEvent = z.infer<typeof JournalEvent>;

export type EventOf<Type extends JournalEvent["type"]> = Extract<JournalEvent, { type: Type }>;

/** An event before the journal dates it. */
export type NewEvent = { [Type in JournalEvent["type"]]: Omit<EventOf<Type>, "at"> }[JournalEvent["type"]];

export function eventsOf<Type extends JournalEvent["type"]>(events: readonly JournalEvent[], type: Type) {
  return events.filter((event): event is EventOf<Type> => event.type === type);
}
