import type { Split } from "../formats/plan.ts";
import { checkLock } from "../ledger/lock.ts";
import { recordPins } from "../ledger/run-entries.ts";
import { anchorResults } from "../results/anchors.ts";
import { type Assignment, runTrials } from "./controller.ts";

/** Runs trials of a split, and leaves what they pinned, and that the formal ones exist, in the ledger. */
export async function runSplit(split: Split, run: Omit<Assignment, "keepPins">): Promise<void> {
  const { store } = run;
  try {
    await runTrials({
      ...run,
      // While tuning, a user is free to restart the model's server with another window.
      keepPins: (pins) => recordPins(store.experiment, split === "formal" ? pins : { ...pins, windows: {} }),
    });
  } finally {
    checkLock(store.experiment);
    if (split === "formal") anchorResults(store);
  }
}
