import { fingerprint } from "../protocol/fingerprint.ts";
import { type Entry, latest } from "./entry.ts";
import { readExperiment } from "./experiment-file.ts";
import type { Plan } from "./plan.ts";
import { resolveSettings } from "./resolve.ts";

/** Tuning follows the experiment file as it is now. The dataset is not needed, and may be out of reach. */
export function tuningPlan(name: string, ledger: readonly Entry[]): Plan {
  const { plan } = latest(ledger);
  const imported = new Set(plan.imports.map((arm) => arm.name));
  return { ...plan, ...resolveSettings(readExperiment(name), [...imported]), fingerprint: fingerprint() };
}
