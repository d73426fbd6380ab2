import { readExperiment } from "../experiment/experiment-file.ts";
import { resolveSettings } from "../experiment/resolve.ts";
import { ignoreRefusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { fingerprint, sameAgentCode } from "../formats/fingerprint.ts";
import { type Entry, isFrozen, latest } from "../formats/ledger-entry.ts";
import { configsOf, type Plan } from "../formats/plan.ts";
import { importedNames } from "./imported-arms.ts";

/** Tuning follows the experiment file as it is now. The dataset is not needed, and may be out of reach. */
export function tuningPlan(experiment: Experiment, ledger: readonly Entry[]): Plan {
  const { plan } = latest(ledger);
  const settings = resolveSettings(readExperiment(experiment, ledger), importedNames(ledger));
  return forTuning({ ...plan, ...settings, fingerprint: fingerprint(configsOf(settings.arms)) }, ledger);
}

/**
 * The arms and budget by which spend is counted: the experiment file's until the freeze, and then the ledger's. The
 * ledger also stands in for a file that cannot be read, so that the record can still be looked at.
 */
export function settingsInForce(experiment: Experiment, ledger: readonly Entry[]): Pick<Plan, "arms" | "budget"> {
  try {
    if (!isFrozen(ledger)) return resolveSettings(readExperiment(experiment, ledger), importedNames(ledger));
  } catch (error) {
    ignoreRefusal(error);
  }
  return ledger.at(-1)?.plan ?? { arms: [], budget: null };
}

/**
 * Version 1 stored only the hash of its prompts with a tuning pass. Such a pass counts while the prompts are the same,
 * and the agent's code has not changed since the first later release wrote to the ledger.
 */
export function forTuning(plan: Plan, ledger: readonly Entry[]): Plan {
  const upgrade = ledger.find((entry) => entry.plan.fingerprint.parts);
  const counts = !upgrade || (upgrade !== ledger[0] && sameAgentCode(upgrade.plan.fingerprint, plan.fingerprint));
  return counts ? { ...plan, version_1_prompts: plan.fingerprint.prompts } : plan;
}
