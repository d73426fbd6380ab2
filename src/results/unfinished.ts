import { rmSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { writingTo } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { JournalEvent } from "../formats/journal.ts";
import { damaged, readStoredJson } from "../formats/jsonl.ts";
import { NO_SPEND, type Spend, spendAfter } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { UnfinishedTrial } from "../formats/unfinished.ts";
import { FORMAT_VERSION, FromNewerRelease, refuseNewer } from "../formats/version.ts";
import { readEntries } from "../ledger/ledger.ts";
import { eachEvent, trialFile, trialPath } from "./folders.ts";

// The index holds the spend of finished trials. That of the others is in their journals, and is copied to
// `unfinished.json` and, when a formal run stops, to the ledger, so that deleting a folder cannot hide it.

const UnfinishedFile = z.object({ trials: z.array(UnfinishedTrial) });

/** What an unfinished trial's journal holds, as far as it can be read. */
export interface JournalSummary {
  events: number;
  spend: Spend;
  /** Why the trial stopped, where its last event is a fault. */
  fault?: string;
  /** Why the rest cannot be read. */
  damage?: string;
}

export function summarizeJournal(
  experiment: Experiment,
  id: TrialId,
  onEvent?: (event: JournalEvent) => void,
): JournalSummary {
  const summary: JournalSummary = { events: 0, spend: NO_SPEND };
  try {
    for (const event of eachEvent(experiment, id)) {
      if (summary.events === 0 && event.type !== "open") {
        throw damaged(trialFile(experiment, id, "journal.jsonl"), "has lost its first lines");
      }
      summary.events += 1;
      summary.spend = spendAfter(summary.spend, event);
      summary.fault = event.type === "fault" ? event.message : undefined;
      onEvent?.(event);
    }
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof FromNewerRelease) throw error;
    summary.damage = `${error.message} Or delete the trial's folder: it then starts again, on record.`;
  }
  return summary;
}

/** By `trialPath`. It may list trials that have finished since. */
export function readUnfinished(experiment: Experiment): Map<string, UnfinishedTrial> {
  const file = fileOf(experiment);
  const stored = readStoredJson(file);
  refuseNewer(stored, file);
  // The file is only a copy, so one that is damaged stops nothing.
  const listed = UnfinishedFile.safeParse(stored).data?.trials ?? [];
  const anchored = readEntries(experiment).findLast(({ kind }) => kind === "stop")?.unfinished ?? [];
  return new Map([...anchored, ...listed].map((entry) => [trialPath(entry.trial), entry]));
}

export function writeUnfinished(experiment: Experiment, trials: UnfinishedTrial[]): void {
  const file = fileOf(experiment);
  writingTo(file, () => {
    if (trials.length === 0) rmSync(file, { force: true });
    else writeFileAtomic.sync(file, `${JSON.stringify({ version: FORMAT_VERSION, trials })}\n`);
  });
}

function fileOf(experiment: Experiment): string {
  return join(experiment.resultsFolder, "unfinished.json");
}
