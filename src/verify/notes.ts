import { existsSync } from "node:fs";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { hasStarted, isFrozen, latest } from "../formats/ledger-entry.ts";
import { difference } from "../ledger/difference.ts";
import { withFormalFolders } from "../ledger/renames.ts";
import { tuningPlan } from "../ledger/tuning-plan.ts";
import { trialFile } from "../results/folders.ts";
import { plannedTrials, splitByResult } from "../results/planned-trials.ts";
import { someOf } from "../text/lists.ts";
import type { Verification } from "./verification.ts";

// What `verify` mentions without failing.

export function noteOpenTrials(
  experiment: Experiment,
  index: IndexEntry[],
  { ledger, results, notes, problems }: Verification,
): void {
  if (!hasStarted(ledger) || problems.length > 0) return;
  const finished = { experiment, results };
  const open = splitByResult(finished, plannedTrials(finished, latest(ledger).plan, "formal")).pending;
  if (open.length > 0) notes.push(`The formal run is unfinished. Trials with no result yet: ${open.length}.`);
  const anchored = ledger.findLast((entry) => entry.index)?.index?.entries ?? 0;
  const loose = index.slice(anchored).filter(({ trial }) => trial.split === "formal").length;
  if (loose > 0)
    notes.push(`Formal trials that the ledger's head does not yet cover: ${loose}. A run adds them as it ends.`);
}

/** Only a note: the file is read under today's defaults, and no result rests on it. */
export function noteEditedFile(experiment: Experiment, { ledger, notes }: Verification): void {
  const file = experiment.file;
  if (!isFrozen(ledger) || !existsSync(file)) return;
  const { plan } = latest(ledger);
  try {
    const written = withFormalFolders({ ...tuningPlan(experiment, ledger), fingerprint: plan.fingerprint }, ledger);
    const changes = difference(plan, written);
    if (changes.length > 0) notes.push(`${file} is not the frozen plan: ${someOf(changes.map(({ field }) => field))}.`);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notes.push(error.message);
  }
}

export function noteDeletedRuns(experiment: Experiment, { ledger, notes }: Verification): void {
  for (const { trial } of ledger.findLast(({ kind }) => kind === "stop")?.unfinished ?? []) {
    if (existsSync(trialFile(experiment, trial, "journal.jsonl"))) continue;
    notes.push(
      `${trialFile(experiment, trial)} was deleted before it had finished. The next run starts it again, on record.`,
    );
  }
}
