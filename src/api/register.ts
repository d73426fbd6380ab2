import { existsSync, readdirSync } from "node:fs";
import { Refusal } from "../formats/errors.ts";
import { planFile, readEntries } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { recordRegistration } from "../ledger/plan-changes.ts";
import type { ProjectOptions } from "./project.ts";
import { locate } from "./project.ts";
import { onRecord } from "./record.ts";

/** Pins the dataset, draws both splits and opens the ledger. */
export async function register(name: string, options: ProjectOptions = {}) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const before = readEntries(experiment);
  const { resultsFolder } = experiment;
  if (before.length === 0 && existsSync(resultsFolder) && readdirSync(resultsFolder).length > 0) {
    throw new Refusal(
      `${resultsFolder} holds results, but their ledger is gone, and a new one would date the plan after the data.\n` +
        `Restore ${planFile(experiment, "ledger.jsonl")}, or register under another name.`,
    );
  }
  return {
    ...onRecord(experiment, await recordRegistration(experiment, before)),
    alreadyRegistered: before.length > 0,
  };
}
