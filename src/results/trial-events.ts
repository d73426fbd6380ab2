import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { eventsOf, type JournalEvent, type NewEvent } from "../formats/journal.ts";
import { damaged } from "../formats/jsonl.ts";
import { type Result, summarizeRun, upToExit } from "../formats/result.ts";
import { TrialId } from "../formats/trial-id.ts";
import { readJournal, trialFile } from "./folders.ts";

/** A trial's events, to show or export. For a regrade they start with those of the run that made its patch. */
export function readTrialEvents(experiment: Experiment, id: TrialId): JournalEvent[] {
  const events = readJournal(experiment, id);
  const [reuse] = eventsOf(events, "reuse");
  const run = reuse && upToExit(readJournal(experiment, reuse.trial));
  // A tuning trial may have been deleted, or run again, since its patch was taken.
  if (!run || hashRun(run) !== reuse.hash) return events;
  return [...run, ...events.slice(upToExit(events).length)];
}

/** The trial in which the agent made a result's patch. */
export function patchSourceOf(result: Result): TrialId {
  return result.run ?? TrialId.parse(result);
}

/** The opening of a trial that grades the patch of `trial` again. */
export function reuseRun(experiment: Experiment, trial: TrialId): NewEvent[] {
  const run = upToExit(readJournal(experiment, trial));
  const [exit] = eventsOf(run, "exit");
  if (!exit) throw damaged(trialFile(experiment, trial, "journal.jsonl"), "has lost its patch");
  return [{ type: "reuse", trial, hash: hashRun(run), summary: summarizeRun(run) }, exit];
}

/** Times and kinds identify a run, and stay the same when a later release reads more or less into its events. */
export function hashRun(run: readonly JournalEvent[]): string {
  return hashValue([run.map(({ type, at }) => [type, at]), eventsOf(run, "exit")[0]?.patch]);
}
