import { evidenceAfter, NO_TRIAL_EVIDENCE, nextKind, type RequestKind } from "../../src/formats/evidence.ts";
import { eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import type { Call } from "./attempt.ts";
import type { Caller } from "./caller.ts";
import type { Failure } from "./failure.ts";

// Whose is a refusal that we do not know? It may be this trial's own, or it may be our fault or the account's.

/** What is known of a refused call. */
export interface Standing {
  /** The arm has had any request answered, so its key and settings can work. */
  armWorks: boolean;
  /** This trial has had any request answered. */
  trialWorks: boolean;
  kind: RequestKind;
  /** Another task has had a request of this kind answered. */
  answeredElsewhere: boolean;
  /** The request is larger than any that the arm has had answered. */
  largest: boolean;
  /** A refusal in these words has already been found to be an overflow of this trial. */
  overflowedSo: boolean;
}

export async function standingOf(caller: Caller, call: Call, message: string): Promise<Standing> {
  const arm = await caller.evidence();
  const events = sinceRestart(caller.journal.events);
  const own = events.reduce(evidenceAfter, NO_TRIAL_EVIDENCE);
  const kind = nextKind(own, call.purpose);
  const largest = Math.max(arm.largest, own.largest);
  return {
    armWorks: largest > 0,
    trialWorks: own.largest > 0,
    kind,
    answeredElsewhere: arm.answered[kind]?.some((task) => task !== caller.problem.instance_id) ?? false,
    largest: call.estimate > largest,
    overflowedSo: eventsOf(events, "call_failed").some(
      (failed) => failed.overflow && sameWords(failed.message, message),
    ),
  };
}

/** Whether two errors differ only in their numbers and ids. */
export function sameWords(one: string, other: string): boolean {
  const words = (text: string) => text.replace(/[\w-]*\d[\w-]*/g, "#").slice(0, 200);
  return words(one) === words(other);
}

/** An overflow that needs no test: the same as one that was tested, or a 413 after a smaller request was answered. */
export function isPlainOverflow({ hint }: Failure, standing: Standing): boolean {
  return (standing.overflowedSo && standing.largest) || (hint === "size" && standing.trialWorks);
}

/** For a refusal that has lasted, while the tiny request was not refused. */
export function verdictOn({ hint }: Failure, standing: Standing): "overflow" | "refused" | "doubt" {
  if (!standing.answeredElsewhere && !standing.overflowedSo) return "doubt";
  return hint === "size" || (standing.largest && hint !== "filter") ? "overflow" : "refused";
}

const KINDS: Record<RequestKind, string> = {
  step: "a request after its first",
  compaction: "a compaction",
  after_compaction: "a request after a compaction",
};

export function doubtAbout({ kind }: Standing, origin: string, said: string): string {
  return (
    `${origin} keeps refusing a request, and no other task of the arm has had ${KINDS[kind]} answered, so the fault may ` +
    `not be this trial's. Check the server and the experiment's model section, or exclude the task.\n${said}`
  );
}
