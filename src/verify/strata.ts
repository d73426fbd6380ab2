import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { type Entry, latest, latestDraw } from "../formats/ledger-entry.ts";
import type { Task } from "../formats/task.ts";
import { stratify } from "../tasks/sample.ts";

/** Makes the strata again from their source. `tasks` is the dataset, where this machine has it. */
export async function checkStrata(
  _experiment: Experiment,
  ledger: readonly Entry[],
  tasks: Map<string, Task> | undefined,
): Promise<{ problems: string[]; notes: string[] }> {
  const { dataset, sample } = latest(ledger).plan;
  const draw = latestDraw(ledger);
  const same = !tasks || hashValue(stratify(tasks.values(), draw.sample.stratify_by)) === hashValue(draw.strata);
  const problem = `${dataset.source} does not have the strata from which seed ${sample.seed} drew the sample`;
  return { problems: same ? [] : [problem], notes: [] };
}
