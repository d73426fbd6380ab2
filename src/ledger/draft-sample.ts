import type { ExperimentFile } from "../experiment/experiment-file.ts";
import type { Draw, SampleRequest } from "../formats/draw.ts";
import { byCodePoint, hashValue } from "../formats/hash.ts";
import { type Entry, latest, latestDraw } from "../formats/ledger-entry.ts";
import { type Plan, Split } from "../formats/plan.ts";
import type { Dataset } from "../tasks/dataset.ts";
import { drawSample, stratify } from "../tasks/sample.ts";

/** The sample that the experiment file describes now. `draw` is present where it is not the ledger's. */
export async function draftSample(
  file: ExperimentFile,
  dataset: Dataset,
  ledger: readonly Entry[],
): Promise<{ sample: Plan["sample"]; draw?: Draw }> {
  const wanted = withSortedLists({ ...file.defaults.sample, ...file.request.sample });
  const strata = stratify(dataset.tasks.values(), wanted.stratify_by);
  const draw = { dataset: file.request.dataset, sample: wanted, strata };
  const recorded = ledger.at(-1)?.plan;
  const sameTasks = recorded?.dataset.records === dataset.pin.records;
  const unchanged = sameTasks && hashValue(wanted) === hashValue(latestDraw(ledger).sample);
  return unchanged ? { sample: recorded.sample } : { sample: sampleOf(draw, ledger), draw };
}

/** The sample that a draw gives after the entries `earlier`. A split is redrawn only if what decides it changed. */
export function sampleOf(draw: Draw, earlier: readonly Entry[]): Plan["sample"] {
  const { seed, stratify_by } = draw.sample;
  const request = { ...draw.sample };
  for (const split of Split.options) {
    const basis = ({ sample, strata }: Draw) => hashValue([sample.seed, sample.stratify_by, sample[split], strata]);
    const kept = earlier.length > 0 && basis(draw) === basis(latestDraw(earlier));
    if (kept) request[split] = latest(earlier).plan.sample[split];
  }
  const ever = { formal: everIn(earlier, "formal"), tuning: everIn(earlier, "tuning") };
  return { seed, stratify_by, ...drawSample(request, draw.strata, ever) };
}

export function everIn(ledger: readonly Entry[], split: Split): string[] {
  return [...new Set(ledger.filter(({ draw }) => draw).flatMap(({ plan }) => plan.sample[split]))];
}

function withSortedLists(request: SampleRequest): SampleRequest {
  const sorted = (split: number | string[]) => (Array.isArray(split) ? split.toSorted(byCodePoint) : split);
  return { ...request, formal: sorted(request.formal), tuning: sorted(request.tuning) };
}
