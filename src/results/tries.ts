import { statSync } from "node:fs";
import type { Experiment } from "../formats/experiment.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { listTrials, trialFile } from "./folders.ts";

/** Each arm's latest run of a task by `try`. No plan lists these, so they are found by their folders. */
export function latestTries(experiment: Experiment, task: string): TrialId[] {
  const runs = listTrials(experiment).flatMap((id) => {
    if (id.split !== "try" || id.task !== task) return [];
    const journal = statSync(trialFile(experiment, id, "journal.jsonl"), { throwIfNoEntry: false });
    return journal ? { id, at: journal.mtimeMs } : [];
  });
  return [...new Map(runs.toSorted((a, b) => a.at - b.at).map(({ id }) => [id.arm, id])).values()];
}
