import { readExperiment } from "../experiment/experiment-file.ts";
import { resolveSettings } from "../experiment/resolve.ts";
import type { Experiment } from "../formats/experiment.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { type Entry, latest } from "../formats/ledger-entry.ts";
import type { Plan } from "../formats/plan.ts";
import { configsOf } from "../formats/plan.ts";

/** Tuning follows the experiment file as it is now. The dataset is not needed, and may be out of reach. */
export function tuningPlan(experiment: Experiment, ledger: readonly Entry[]): Plan {
  const { plan } = latest(ledger);
  const imported = new Set(plan.imports.map((arm) => arm.name));
  const settings = resolveSettings(readExperiment(experiment, ledger), [...imported]);
  return forTuning({ ...plan, ...settings, fingerprint: fingerprint(configsOf(settings.arms)) }, ledger);
}

/** Until the ledger records an upgrade from version 1, that version's tuning passes count if the prompts are the same. */
export function forTuning(plan: Plan, ledger: readonly Entry[]): Plan {
  return latest(ledger).plan.fingerprint.parts ? plan : { ...plan, version_1_prompts: plan.fingerprint.prompts };
}
