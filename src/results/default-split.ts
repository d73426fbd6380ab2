import { type Entry, hasStarted, isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Split } from "../formats/plan.ts";
import type { ResultStore } from "./result-store.ts";

/** The split that a command means with no `--split`: tuning, until the formal one has begun or is all that there is. */
export function defaultSplit(ledger: readonly Entry[], store: ResultStore): Split {
  const splits = new Set([...store.results.values()].map(({ split }) => split));
  const started = hasStarted(ledger) || (isFrozen(ledger) && splits.has("formal"));
  const onlyFormal = latest(ledger).plan.sample.tuning.length === 0 || (splits.has("formal") && !splits.has("tuning"));
  return started || onlyFormal ? "formal" : "tuning";
}
