import { type ExperimentFile, readExperiment } from "../experiment/experiment-file.ts";
import { resolveSettings } from "../experiment/resolve.ts";
import type { DatasetRequest, Draw } from "../formats/draw.ts";
import type { Experiment } from "../formats/experiment.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { byCodePoint, hashValue } from "../formats/hash.ts";
import { type Entry, latest, latestDraw } from "../formats/ledger-entry.ts";
import { findClash } from "../formats/names.ts";
import { configsOf, type Plan } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import { type Dataset, loadDataset } from "../tasks/dataset.ts";
import { sampled } from "./controls.ts";
import { draftSample } from "./draft-sample.ts";
import { importedNames } from "./imported-arms.ts";
import { withFormalFolders } from "./renames.ts";

/** The plan that the experiment file and this installation describe now, after what the ledger holds. */
export interface Draft {
  plan: Plan;
  /** The sampled tasks. */
  tasks: Map<string, Task>;
  /** Present where the dataset or the sample is not the ledger's. */
  draw?: Draw;
}

export async function draftPlan(experiment: Experiment, ledger: readonly Entry[]): Promise<Draft> {
  const file = readExperiment(experiment, ledger);
  const recorded = ledger.at(-1)?.plan;
  const settings = resolveSettings(file, importedNames(ledger));
  refuseRecasedArms(file, ledger);

  const request = file.request.dataset;
  const dataset = await loadPinned(experiment.root, request, ledger);
  const sameTasks = recorded?.dataset.records === dataset.pin.records;
  const { sample, draw } = await draftSample(file, dataset, ledger);
  const plan = {
    ...settings,
    // The same tasks at another address are the same dataset.
    dataset: sameTasks ? recorded.dataset : dataset.pin,
    sample,
    imports: recorded?.imports ?? [],
    exclusions: exclusionsOf(file, sampled({ sample }), ledger),
    pins: recorded?.pins ?? { images: {}, windows: {} },
    regrades: recorded?.regrades,
    fingerprint: fingerprint(configsOf(settings.arms)),
  };
  const tasks = new Map(sampled(plan).map((id) => [id, dataset.tasks.get(id) as Task]));
  return { plan: withFormalFolders(plan, ledger), tasks, draw };
}

/** While the file asks for the same dataset, a branch that has moved on is not followed. */
export function loadPinned(root: string, request: DatasetRequest, ledger: readonly Entry[]): Promise<Dataset> {
  const asBefore = ledger.length > 0 && hashValue(request) === hashValue(latestDraw(ledger).dataset);
  const pinned = asBefore && latest(ledger).plan.dataset;
  return loadDataset(
    root,
    pinned && pinned.source === request.source ? { ...request, revision: pinned.revision } : request,
  );
}

/** The file's exclusions and those of the latest controls. */
function exclusionsOf(file: ExperimentFile, sample: string[], ledger: readonly Entry[]): Plan["exclusions"] {
  const tasks = new Set(sample);
  const listed = file.request.exclusions ?? [];
  for (const [index, { task }] of listed.entries()) {
    if (!tasks.has(task)) throw file.refusal(["exclusions", index], `names ${task}, which is not in the sample`);
  }
  const failed = ledger.findLast(({ controls }) => controls)?.controls?.exclusions ?? [];
  return mergeExclusions([...failed.filter(({ task }) => tasks.has(task)), ...listed]);
}

/** One exclusion a task, with the last reason given. */
export function mergeExclusions(exclusions: Plan["exclusions"]): Plan["exclusions"] {
  const byTask = new Map(exclusions.map((exclusion) => [exclusion.task, exclusion]));
  return [...byTask.values()].sort((a, b) => byCodePoint(a.task, b.task));
}

/** An arm's results outlive it, so its folder stays taken. */
function refuseRecasedArms(file: ExperimentFile, ledger: readonly Entry[]): void {
  const former = ledger.flatMap(({ plan }) => plan.arms.map((arm) => arm.name));
  const clash = findClash(new Set([...former, ...Object.keys(file.request.arms)]));
  if (clash) throw file.refusal(["arms", clash[1]], `would share a folder with the earlier arm ${clash[0]}. Rename it`);
}
