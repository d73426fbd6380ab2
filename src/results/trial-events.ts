import type { Experiment } from "../formats/experiment.ts";
import type { JournalEvent } from "../formats/journal.ts";
import type { TrialId } from "../formats/result.ts";
import { readJournal } from "./folders.ts";

/** A trial's whole story, for those who show or export it. */
export function readTrialEvents(experiment: Experiment, id: TrialId): JournalEvent[] {
  return readJournal(experiment, id);
}
