import { z } from "zod";
import type { Purpose, Reply } from "./calls.ts";
import { hashValue } from "./hash.ts";
import type { JournalEvent } from "./journal.ts";
import { parseJson } from "./json.ts";
import type { ModelConfig } from "./model.ts";

// Which kinds of request an arm's server has answered so far. When the server refuses a request, a worker uses this to
// tell whether that trial is to blame (it ends as `refused`) or the set-up is (the run pauses).

/** A `step` follows a tool's result. A trial's first request does not count: a broken set-up may still answer it. */
export const RequestKind = z.enum(["step", "compaction", "after_compaction"]);
export type RequestKind = z.infer<typeof RequestKind>;

/** What one trial has shown. */
const TrialEvidence = z.object({
  answered: z.array(RequestKind),
  /** The expected input of the largest request that was answered. */
  largest: z.int(),
  /** When the first readable tool call came. */
  readable_at: z.number().nullable(),
  /** The history has just been replaced. */
  compacted: z.boolean(),
});
type TrialEvidence = z.infer<typeof TrialEvidence>;

export const NO_TRIAL_EVIDENCE: TrialEvidence = { answered: [], largest: 0, readable_at: null, compacted: false };

/** Reduce a journal with it, from `NO_TRIAL_EVIDENCE`. */
export function evidenceAfter(evidence: TrialEvidence, event: JournalEvent): TrialEvidence {
  if (event.type === "compaction" || event.type === "trim") return { ...evidence, compacted: true };
  if (event.type === "restart") return { ...NO_TRIAL_EVIDENCE };
  // An outside agent may use no tool calls. If it sends a message after a reply, it was able to read that reply.
  const hasRead = event.type === "message" && evidence.largest > 0;
  if (hasRead) return { ...evidence, readable_at: evidence.readable_at ?? event.at };
  if (event.type !== "call") return evidence;
  const kind = nextKind(evidence, event.purpose);
  const isNew = (kind !== "step" || evidence.readable_at !== null) && !evidence.answered.includes(kind);
  return {
    answered: isNew ? [...evidence.answered, kind] : evidence.answered,
    largest: Math.max(evidence.largest, event.estimate),
    readable_at: evidence.readable_at ?? (hasReadableCall(event.reply) ? event.at : null),
    compacted: false,
  };
}

/** The kind that must have been answered elsewhere before a refusal of the trial's next request is the trial's own. */
export function nextKind({ compacted }: TrialEvidence, purpose: Purpose): RequestKind {
  if (purpose === "compaction") return "compaction";
  return compacted ? "after_compaction" : "step";
}

/** A server's tool parser works if a call comes out of it whole, whether or not the model chose well. */
export function hasReadableCall({ tool_calls }: Reply): boolean {
  return tool_calls.some((call) => /^[\w.-]+$/.test(call.name) && parseJson(call.arguments) !== undefined);
}

/** What all of an arm's trials have shown, in this run and in earlier ones. */
export const ArmEvidence = TrialEvidence.pick({ largest: true, readable_at: true }).extend({
  /** Up to two tasks for each kind, so that one of them is another task than the asker's. */
  answered: z.partialRecord(RequestKind, z.array(z.string())),
  /** When this run began. */
  since: z.number(),
  /** The tasks whose trials have stepped aside in this run, and never before. */
  doubted: z.array(z.string()),
});
export type ArmEvidence = z.infer<typeof ArmEvidence>;

export function noArmEvidence(since = 0): ArmEvidence {
  return { answered: {}, largest: 0, readable_at: null, since, doubted: [] };
}

export function withTrial(arm: ArmEvidence, task: string, trial: TrialEvidence): ArmEvidence {
  const answered = { ...arm.answered };
  for (const kind of trial.answered) answered[kind] = [...new Set([...(answered[kind] ?? []), task])].slice(0, 2);
  const first = Math.min(arm.readable_at ?? Infinity, trial.readable_at ?? Infinity);
  const largest = Math.max(arm.largest, trial.largest);
  return { ...arm, answered, largest, readable_at: first === Infinity ? null : first };
}

/** Trials share evidence within a split and an arm, while the model's settings stay the same. Prices do not matter. */
export function evidenceKey({ split, arm }: { split: string; arm: string }, model: ModelConfig): string {
  return `${split}/${arm}/${hashValue({ ...model, prices: null }).slice(0, 12)}`;
}

/** This trial cannot go on for now, and the others can. It is tried once more when they are done, and is never scored. */
export class SetAside extends Error {}

/** The Redis hash from each `evidenceKey` to its `ArmEvidence`. The controller writes it, and workers read it. */
export function evidenceHash(experiment: string): string {
  return `swetrial:${experiment}:evidence`;
}
