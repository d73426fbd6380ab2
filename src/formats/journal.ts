import { z } from "zod";
import { ACTION_EVENTS, withReruns } from "./actions.ts";
import { AGENT_EVENTS } from "./agent.ts";
import { CALL_EVENTS } from "./calls.ts";
import { CONTEXT_EVENTS } from "./context.ts";
import { event } from "./event.ts";
import { Reported } from "./import-record.ts";
import { TrialId } from "./trial-id.ts";
import { Version } from "./version.ts";

export const ExitReason = z.enum([
  "submitted",
  "step_limit",
  "cost_limit",
  "time_limit",
  "format_errors",
  "context_overflow",
  "compaction_failed",
  "container_killed",
  "refused",
  "agent_error",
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

export const JournalEvent = z.discriminatedUnion("type", [
  /** The controller's first line. */
  event("open", { version: Version, trial: z.string() }),
  /** A worker takes the trial, to solve or to grade it. */
  event("claim", { worker: z.string(), code: z.string(), version: Version.optional() }),
  /** An attempt was given up for a reason that is not the model's. */
  event("fault", { message: z.string() }),
  /** The agent starts again from nothing, since its container could not be restored. What it spent stays spent. */
  event("restart", {
    reason: z.string(),
    /** Where the journal was deleted: what its calls had cost. */
    lost: z.object({ confirmed: z.number(), possibly_billed: z.number(), unpriced_calls: z.int() }).optional(),
  }),
  /** `window` is the context window that was read from the server, where one was. */
  event("start", { image: z.string(), window: z.int().nullable(), system: z.string(), task: z.string() }),
  ...CALL_EVENTS,
  ...ACTION_EVENTS,
  ...CONTEXT_EVENTS,
  ...AGENT_EVENTS,
  /**
   * This trial grades the patch of an earlier one, `trial`, and no agent runs in it. `hash` covers that trial's events
   * up to its exit, and `summary` is the part of a result that follows from them.
   */
  event("reuse", { trial: TrialId, hash: z.string(), summary: z.record(z.string(), z.unknown()) }),
  /** `reason` is null for a patch that no agent of ours made: a control or an imported prediction. */
  event("exit", {
    reason: ExitReason.nullable(),
    patch: z.string(),
    left_out: z.array(z.string()),
    reported: Reported.optional(),
  }),
  event("verdict", Verdict.shape),
]);
export type JournalEvent = z.infer<typeof JournalEvent>;

export type EventOf<Type extends JournalEvent["type"]> = Extract<JournalEvent, { type: Type }>;

/** An event before the journal dates it. */
export type NewEvent = { [Type in JournalEvent["type"]]: Omit<EventOf<Type>, "at"> }[JournalEvent["type"]];

export function eventsOf<Type extends JournalEvent["type"]>(events: readonly JournalEvent[], type: Type) {
  return events.filter((event): event is EventOf<Type> => event.type === type);
}

/** The events of the agent's current run: what came before a restart is no part of its history, limits or cost. */
export function sinceRestart(events: readonly JournalEvent[]): readonly JournalEvent[] {
  const restart = events.findLastIndex((event) => event.type === "restart");
  return withReruns(restart < 0 ? events : events.slice(restart + 1));
}

/** The event without the bytes of the agent's files. They are most of a large journal, and only a resume reads them. */
export function withoutFileContents(event: JournalEvent): JournalEvent {
  if (event.type === "bytes") return { ...event, sizes: [], data: "" };
  if (event.type !== "files" || event.snapshot) return event;
  return { ...event, changes: event.changes.map((change) => ({ ...change, content: null })) };
}
