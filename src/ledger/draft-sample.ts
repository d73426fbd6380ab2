import type { ExperimentFile } from "../experiment/experiment-file.ts";
import type { Draw, SampleRequest } from "../formats/draw.ts";
import { findNamedFile } from "../formats/experiment.ts";
import { byCodePoint, hashValue } from "../formats/hash.ts";
import { type Entry, latest, latestDraw } from "../formats/ledger-entry.ts";
import { type Plan, Split } from "../formats/plan.ts";
import type { Dataset } from "../tasks/dataset.ts";
import { outcomeStrata } from "../tasks/outcome-strata.ts";
import { drawSample, stratify } from "../tasks/sample.ts";
import { readTried } from "./tried.ts";

/** The sample that the experiment file describes now. `draw` is present where it is not the ledger's. */
export async function draftSample(
  file: ExperimentFile,
  dataset: Dataset,
  ledger: readonly Entry[],
): Promise<{ sample: Plan["sample"]; draw?: Draw }> {
  const wanted = withSortedLists({ ...file.defaults.sample, ...file.request.sample });
  const earlier = ledger.at(-1)?.plan.dataset.records === dataset.pin.records ? latestDraw(ledger) : undefined;
  const strata = await strataOf(file, dataset, wanted.stratify_by, earlier);
  const tried = readTried(file.experiment);
  const draw = { dataset: file.request.dataset, sample: wanted, ...strata, ...(tried.length > 0 && { tried }) };
  const inputs = ({ sample, outcomes }: Draw) => hashValue([sample, outcomes?.sha256]);
  const unchanged = earlier && inputs(earlier) === inputs(draw);
  return unchanged ? { sample: latest(ledger).plan.sample } : { sample: sampleOf(draw, ledger), draw };
}

/** `earlier` is the ledger's draw from the same dataset. Its strata are used if their table is not on this machine. */
async function strataOf(
  file: ExperimentFile,
  { tasks }: Dataset,
  by: SampleRequest["stratify_by"],
  earlier: Draw | undefined,
): Promise<Pick<Draw, "strata" | "outcomes">> {
  if (by === null || typeof by === "string") return { strata: stratify(tasks.values(), by) };
  const refusal = (problem: string) =>
    file.refusal(["sample", "stratify_by", "outcomes"], `names ${by.outcomes}, ${problem}`);
  const made = await readOutcomeStrata(file.experiment.root, by.outcomes, [...tasks.keys()]);
  if (made?.outcomes.systems === 0)
    throw refusal("which has none of the dataset's tasks. Give a table with the same ids");
  if (made) return made;
  if (earlier && hashValue(earlier.sample.stratify_by) === hashValue(by)) {
    return { strata: earlier.strata, outcomes: earlier.outcomes };
  }
  throw refusal("which is neither in the project's folder nor in experiments/");
}

/** The strata that a table of outcomes gives the tasks `ids`. Undefined where there is no such file. */
export async function readOutcomeStrata(root: string, path: string, ids: readonly string[]) {
  const file = findNamedFile(root, path);
  if (!file) return undefined;
  const { outcomes, omits } = await (await import("../readers/read-import.ts")).readOutcomes(file);
  if (omits?.which !== "failed") return outcomeStrata(ids, outcomes);
  // The file is one system's list of successes, so a task that it does not name was not resolved.
  const named = new Set(outcomes.map(({ task }) => task));
  const others = ids.filter((task) => !named.has(task));
  const failed = others.map((task) => ({ arm: outcomes[0]?.arm ?? null, task, resolved: false }));
  return outcomeStrata(ids, others.length < ids.length ? [...outcomes, ...failed] : []);
}

/** The sample that a draw gives after the entries `earlier`. A split is redrawn only if what decides it changed. */
export function sampleOf(draw: Draw, earlier: readonly Entry[]): Plan["sample"] {
  const { seed } = draw.sample;
  const request = { ...draw.sample };
  for (const split of Split.options) {
    const basis = ({ sample, strata }: Draw) => hashValue([sample.seed, groupingOf(sample), sample[split], strata]);
    const kept = earlier.length > 0 && basis(draw) === basis(latestDraw(earlier));
    if (kept) request[split] = latest(earlier).plan.sample[split];
  }
  const ever = { formal: everIn(earlier, "formal"), tuning: everIn(earlier, "tuning") };
  const outcomes = draw.outcomes && {
    outcomes: { ...draw.outcomes, ...(Array.isArray(draw.sample.formal) && { listed: true as const }) },
  };
  return {
    seed,
    stratify_by: groupingOf(draw.sample),
    ...outcomes,
    ...drawSample(request, draw.strata, ever, draw.tried),
  };
}

/** A table's path is no part of the plan. */
function groupingOf({ stratify_by: by }: SampleRequest): string | null {
  return by === null || typeof by === "string" ? by : "outcomes";
}

/** Every task that the split has had, under any draw. */
export function everIn(ledger: readonly Entry[], split: Split): string[] {
  return [...new Set(ledger.filter(({ draw }) => draw).flatMap(({ plan }) => plan.sample[split]))];
}

function withSortedLists(request: SampleRequest): SampleRequest {
  const sorted = (split: number | string[]) => (Array.isArray(split) ? split.toSorted(byCodePoint) : split);
  return { ...request, formal: sorted(request.formal), tuning: sorted(request.tuning) };
}
