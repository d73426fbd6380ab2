import { readExperiment } from "../experiment/experiment-file.ts";
import { resolveSettings } from "../experiment/resolve.ts";
import type { Experiment } from "../formats/experiment.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { type Entry, latest } from "../formats/ledger-entry.ts";
import type { Plan } from "../formats/plan.ts";

/** Tuning follows the experiment file as it is now. The dataset is not needed, and may be out of reach. */
export function tuningPlan(experiment: Experiment, ledger: readonly Entry[]): Plan {
  const { plan } = latest(ledger);
  const imported = new Set(plan.imports.map((arm) => arm.name));
  return { ...plan, ...resolveSettings(readExperiment(experiment, ledger), [...imported]), fingerprint: fingerprint() };
}
