import type { Draw } from "../formats/draw.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { type Entry, latest, latestDraw } from "../formats/ledger-entry.ts";
import type { Task } from "../formats/task.ts";
import { readOutcomeStrata } from "../ledger/earlier-outcomes.ts";
import { stratify } from "../tasks/sample.ts";

/** Makes the strata again from their source. `tasks` is the dataset, where this machine has it. */
export async function checkStrata(
  experiment: Experiment,
  ledger: readonly Entry[],
  tasks: Map<string, Task> | undefined,
): Promise<{ problems: string[]; notes: string[] }> {
  const { dataset, sample } = latest(ledger).plan;
  const draw = latestDraw(ledger);
  const by = draw.sample.stratify_by;
  const unless = (holds: boolean, source: string) =>
    holds ? [] : [`${source} does not have the strata from which seed ${sample.seed} drew the sample`];
  if (by === null || typeof by === "string") {
    return {
      problems: unless(!tasks || hashValue(stratify(tasks.values(), by)) === hashValue(draw.strata), dataset.source),
      notes: [],
    };
  }
  const ids = draw.strata.flatMap(([, members]) => members);
  const made = await readOutcomeStrata(experiment.root, by.outcomes, ids).catch(asUnreadable);
  const basis = ({ strata, outcomes }: Pick<Draw, "strata" | "outcomes">) => hashValue([strata, outcomes?.sha256]);
  const sameTasks = !tasks || (new Set(ids).size === tasks.size && ids.every((id) => tasks.has(id)));
  return {
    problems: [...unless(sameTasks, dataset.source), ...unless(!made || basis(made) === basis(draw), by.outcomes)],
    notes: made
      ? []
      : [`${by.outcomes} cannot be read on this machine, so the ledger's strata were not checked against it.`],
  };
}

/** A clone may hold only a Git LFS pointer. */
function asUnreadable(error: unknown): undefined {
  if (error instanceof Refusal) return undefined;
  throw error;
}
