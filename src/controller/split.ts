import type { Split } from "../plan/plan.ts";
import { recordPins, recordStop } from "../plan/record.ts";
import { conduct, type Run } from "./conduct.ts";

/** Runs trials of a split, and leaves what they pinned, and that the formal ones exist, in the ledger. */
export async function runSplit(split: Split, run: Omit<Run, "keepPins">): Promise<void> {
  const { store } = run;
  try {
    await conduct({
      ...run,
      // While tuning, a user is free to restart the model's server with another window.
      keepPins: (pins) => recordPins(store.name, split === "formal" ? pins : { ...pins, windows: {} }),
    });
  } finally {
    if (split === "formal" && store.last) recordStop(store.name, { entries: store.entries, head: store.last.hash });
  }
}
