import { latest } from "../formats/ledger-entry.ts";
import { difference } from "../ledger/difference.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { recordFreeze } from "../ledger/plan-changes.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { locate, type ProjectOptions } from "./project.ts";
import { onRecord } from "./record.ts";

export interface FreezeOptions extends ProjectOptions {
  /** Freezes although the controls have not run. The ledger records it. */
  withoutControls?: boolean;
}

/** Locks all that can change a result. `changes` are those since the ledger's last entry. */
export async function freeze(name: string, options: FreezeOptions = {}) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const before = readAnchoredLedger(experiment);
  const ledger = await recordFreeze(experiment, before, options.withoutControls);
  return {
    ...onRecord(experiment, ledger),
    alreadyFrozen: ledger === before,
    withoutControls: latest(ledger).without_controls === true,
    changes: difference(latest(before).plan, latest(ledger).plan),
  };
}
