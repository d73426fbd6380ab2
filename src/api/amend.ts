import type { Experiment } from "../formats/experiment.ts";
import type { LedgerEntry } from "../formats/ledger-entry.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import { controlsGap, controlsWaived } from "../ledger/controls.ts";
import type { Amendment } from "../ledger/history.ts";
import { amendments } from "../ledger/history.ts";
import { lockExperiment } from "../ledger/lock.ts";
import type { AmendOptions } from "../ledger/plan-changes.ts";
import { recordAmendment } from "../ledger/plan-changes.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import type { ProjectOptions } from "./project.ts";
import { locate } from "./project.ts";
import { onRecord } from "./record.ts";

/** Records how the experiment file, or the installed code, now differs from the ledger's plan. */
export async function amend(name: string, options: AmendOptions & ProjectOptions) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  return amended(experiment, await recordAmendment(experiment, readAnchoredLedger(experiment), options));
}

/** `controlsGap` says why the formal run first needs controls, where it does. */
export function amended(experiment: Experiment, ledger: readonly LedgerEntry[]) {
  const all = amendments(ledger);
  const needsControls = isFrozen(ledger) && !controlsWaived(ledger);
  return {
    ...onRecord(experiment, ledger),
    number: all.length,
    amendment: all.at(-1) as Amendment,
    controlsGap: needsControls ? controlsGap(ledger, latest(ledger).plan) : undefined,
  };
}
