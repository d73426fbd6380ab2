import { Pause } from "../../src/formats/errors.ts";
import { evidenceAfter, NO_TRIAL_EVIDENCE, nextKind, type RequestKind, SetAside } from "../../src/formats/evidence.ts";
import { eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import type { CallFailure } from "./failure.ts";
import type { Caller, ModelCall } from "./sender.ts";

// A refusal in unknown words may be caused by this trial's own request, and is then scored. It may also be our fault
// or the account's, and must then not be. What the arm's other trials have had answered decides which.

/** When this many tasks are in doubt, the run pauses. */
const MOST_DOUBTED = 3;

/** What is known of a refused call. */
export interface RefusalFacts {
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
  overflowedInTheseWords: boolean;
}

export async function factsAbout(caller: Caller, call: ModelCall, message: string): Promise<RefusalFacts> {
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
    overflowedInTheseWords: eventsOf(events, "call_failed").some(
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
export function isPlainOverflow({ hint }: CallFailure, facts: RefusalFacts): boolean {
  return (facts.overflowedInTheseWords && facts.largest) || (hint === "size" && facts.trialWorks);
}

/** For a refusal that has lasted, while the tiny request was not refused. */
export function verdictOn({ hint }: CallFailure, facts: RefusalFacts): "overflow" | "refused" | "doubt" {
  if (!facts.answeredElsewhere && !facts.overflowedInTheseWords) return "doubt";
  return hint === "size" || (facts.largest && hint !== "filter") ? "overflow" : "refused";
}

const KINDS: Record<RequestKind, string> = {
  step: "a request after its first",
  compaction: "a compaction",
  after_compaction: "a request after a compaction",
};

export function doubtAbout({ kind }: RefusalFacts, origin: string, said: string): string {
  return (
    `${origin} keeps refusing a request, and no other task of the arm has had ${KINDS[kind]} answered, so the fault may ` +
    `not be this trial's. Check the server and the experiment's model section, or exclude the task.\n${said}`
  );
}

/**
 * Sets a trial aside for a failure that may be its own or everyone's, so that the arm's other trials can show which.
 * Trials that were set aside in earlier runs do not count towards a pause, so each run gets further than the last.
 */
export async function doubt(caller: Caller, message: string): Promise<never> {
  const { journal, problem } = caller;
  const arm = await caller.evidence();
  await journal.append({ type: "doubt", message });
  const isNew = journal.events.every(({ type, at }) => type !== "doubt" || at >= arm.since);
  const tasks = new Set([...arm.doubted, problem.instance_id]);
  throw isNew && tasks.size >= MOST_DOUBTED ? new Pause(message) : new SetAside(message);
}
