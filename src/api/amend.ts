import type { Experiment } from "../formats/experiment.ts";
import { isFrozen, type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { controlsGap, controlsWaived } from "../ledger/controls.ts";
import { type Amendment, amendments } from "../ledger/history.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { type AmendmentRequest, recordAmendment } from "../ledger/plan-changes.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { locate, type ProjectOptions } from "./project.ts";
import { onRecord } from "./record.ts";

export interface AmendOptions extends ProjectOptions, AmendmentRequest {}

/** Records how the experiment file, or the installed code, now differs from the ledger's plan. */
export async function amend(name: string, options: AmendOptions) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  return amended(experiment, await recordAmendment(experiment, readAnchoredLedger(experiment), options));
}

/** What `amend` and `regrade` give back. If the formal run now needs new controls, `controlsGap` says why. */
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
