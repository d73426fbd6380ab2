import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { latest } from "../formats/ledger-entry.ts";
import { difference } from "../ledger/difference.ts";
import { draftPlan } from "../ledger/draft.ts";
import { planFile, readEntries } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { recordRegistration } from "../ledger/plan-changes.ts";
import { recordTried } from "../ledger/tried.ts";
import { tuningPlan } from "../ledger/tuning-plan.ts";
import { listConfigs, listTrials } from "../results/folders.ts";
import { readIndex } from "../results/results-index.ts";
import { foreseeImages } from "./images.ts";
import { locate, type ProjectOptions } from "./project.ts";
import { onRecord } from "./record.ts";

/** Pins the dataset, draws both splits and opens the ledger. */
export async function register(name: string, options: ProjectOptions = {}) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const before = readEntries(experiment);
  if (before.length === 0) takeOverResults(experiment);
  const draft = await draftPlan(experiment, before);
  const ledger = recordRegistration(experiment, before, draft);
  return {
    ...onRecord(experiment, ledger),
    images: await foreseeImages(draft),
    alreadyRegistered: before.length > 0,
    /** The file has settings that the ledger lacks, as it may until the freeze. */
    edited: before.length > 0 && difference(latest(ledger).plan, tuningPlan(experiment, ledger)).length > 0,
  };
}

/** A new ledger may find results that are older than it, if preregistration/NAME was deleted. Only tries are allowed. */
function takeOverResults(experiment: Experiment): void {
  const indexed = readIndex(experiment).map(({ trial }) => trial);
  if ([...listConfigs(experiment), ...indexed].some(({ split }) => split !== "try")) {
    throw new Refusal(
      `${experiment.resultsFolder} holds results, but their ledger is gone, and a new one would date the plan after the data.\n` +
        `Restore ${planFile(experiment, "ledger.jsonl")}, or register under another name.`,
    );
  }
  // The list of tried tasks went with that folder, and they must still stay out of the formal draw.
  const tried = [...listTrials(experiment), ...indexed].map(({ task }) => task);
  if (tried.length > 0) recordTried(experiment, tried);
}
