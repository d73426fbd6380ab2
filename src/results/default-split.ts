import type { Entry } from "../formats/ledger-entry.ts";
import { hasStarted, isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Split } from "../formats/plan.ts";
import type { ResultStore } from "./result-store.ts";

/** Formal once a frozen plan has anything formal to show, or where that split alone has. */
export function defaultSplit(ledger: readonly Entry[], store: ResultStore): Split {
  const splits = new Set([...store.results.values()].map(({ split }) => split));
  const started = hasStarted(ledger) || (isFrozen(ledger) && splits.has("formal"));
  const onlyFormal = latest(ledger).plan.sample.tuning.length === 0 || (splits.has("formal") && !splits.has("tuning"));
  return started || onlyFormal ? "formal" : "tuning";
}
