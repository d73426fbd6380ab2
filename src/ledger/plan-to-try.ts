import { readExperiment } from "../experiment/experiment-file.ts";
import { resolveSettings } from "../experiment/resolve.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { isFrozen } from "../formats/ledger-entry.ts";
import { configsOf, type Plan } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import { refuseUngradable } from "../tasks/dataset-checks.ts";
import { someOf } from "../text/lists.ts";
import { loadPinned } from "./draft.ts";
import { everIn } from "./draft-sample.ts";
import { importedNames } from "./imported-arms.ts";
import { readEntries } from "./ledger.ts";
import { refuseUnpriced } from "./plan-to-run.ts";

const MOST_TASKS = 100;

/** A plan for trying some tasks under the experiment file as it is now, whether or not it is registered. Writes nothing. */
export async function planToTry(
  experiment: Experiment,
  ids: readonly string[],
): Promise<{ plan: Plan; tasks: Map<string, Task> }> {
  if (ids.length === 0 || ids.length > MOST_TASKS)
    throw new Refusal(`Try 1 to ${MOST_TASKS} tasks. For more, use the tuning split.`);
  const ledger = readEntries(experiment);
  const recorded = ledger.at(-1)?.plan;
  const file = readExperiment(experiment, ledger);
  const settings = resolveSettings(file, importedNames(ledger));
  const dataset = await loadPinned(experiment.root, file.request.dataset, ledger);

  const listed = file.request.sample.formal;
  const formal = new Set(
    [...everIn(ledger, "formal"), ...(Array.isArray(listed) ? listed : [])].map((id) => id.toLowerCase()),
  );
  const others = [...dataset.tasks.keys()].filter((id) => !formal.has(id.toLowerCase()));
  const choice =
    others.length > 0
      ? `Try one of: ${someOf(recorded?.sample.tuning.length ? recorded.sample.tuning : others)}.`
      : "Every task is formal.";
  const tasks = new Map<string, Task>();
  for (const id of ids) {
    if (formal.has(id.toLowerCase()))
      throw new Refusal(`${id} is a formal task, which only the formal run may meet. ${choice}`);
    const task = dataset.tasks.get(id);
    if (!task) throw new Refusal(`${dataset.pin.source} has no task ${id}. ${choice}`);
    tasks.set(id, task);
  }

  refuseUngradable([...tasks.values()]);

  const plan: Plan = {
    ...settings,
    budget: recorded && isFrozen(ledger) ? recorded.budget : settings.budget,
    dataset: dataset.pin,
    sample: { seed: 0, stratify_by: null, formal: [], tuning: [] },
    imports: recorded?.imports ?? [],
    exclusions: [],
    pins: recorded?.pins ?? { images: {}, windows: {} },
    fingerprint: fingerprint(configsOf(settings.arms)),
  };
  refuseUnpriced(plan);
  return { plan, tasks };
}
