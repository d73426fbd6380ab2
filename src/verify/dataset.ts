import type { Draw } from "../formats/draw.ts";
import { ignoreRefusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { latest, latestDraw } from "../formats/ledger-entry.ts";
import type { Task } from "../formats/task.ts";
import { readOutcomeStrata } from "../ledger/draft-sample.ts";
import { loadStoredDataset } from "../tasks/dataset.ts";
import { stratify } from "../tasks/sample.ts";
import type { Verification } from "./verification.ts";

type Tasks = Map<string, Task>;

/** Gives the registered tasks, where this machine has them. */
export async function checkDataset({ root }: Experiment, found: Verification): Promise<Tasks | undefined> {
  const { source, revision, records } = latest(found.ledger).plan.dataset;
  const dataset = await loadStoredDataset(root, { ...latestDraw(found.ledger).dataset, source, revision });
  if (dataset?.pin.records === records) return dataset.tasks;
  if (dataset) found.problems.push(`${source} no longer holds the registered tasks`);
  else {
    found.notes.push(
      `${source} cannot be read on this machine. The sample was drawn again from the ledger's list of its ids; ` +
        "that list, and each trial's repository and image, were not checked.",
    );
  }
  return undefined;
}

/** Makes the strata again from their source: the dataset, or a table of earlier outcomes. */
export async function checkStrata({ root }: Experiment, tasks: Tasks | undefined, found: Verification): Promise<void> {
  const { dataset, sample } = latest(found.ledger).plan;
  const draw = latestDraw(found.ledger);
  const by = draw.sample.stratify_by;
  const blame = (source: string) =>
    found.problems.push(`${source} does not have the strata from which seed ${sample.seed} drew the sample`);
  if (by === null || typeof by === "string") {
    if (tasks && hashValue(stratify(tasks.values(), by)) !== hashValue(draw.strata)) blame(dataset.source);
    return;
  }
  const ids = draw.strata.flatMap(([, members]) => members);
  if (tasks && !(new Set(ids).size === tasks.size && ids.every((id) => tasks.has(id)))) blame(dataset.source);
  // A clone may hold only a Git LFS pointer.
  const made = await readOutcomeStrata(root, by.outcomes, ids).catch(ignoreRefusal);
  const basis = ({ strata, outcomes }: Pick<Draw, "strata" | "outcomes">) => hashValue([strata, outcomes?.sha256]);
  if (made && basis(made) !== basis(draw)) blame(by.outcomes);
  if (!made) {
    found.notes.push(
      `${by.outcomes} cannot be read on this machine, so the ledger's strata were not checked against it.`,
    );
  }
}
