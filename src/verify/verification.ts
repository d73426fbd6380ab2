import type { LedgerEntry } from "../formats/ledger-entry.ts";
import type { Result } from "../formats/result.ts";

/** What the checks have found so far. Each check adds to it. */
export interface Verification {
  ledger: LedgerEntry[];
  /** The finished trials that passed every check, by `trialPath`. */
  results: Map<string, Result>;
  /** Each names a place and what is wrong there. */
  problems: string[];
  /** What could not be checked, and what is still open. */
  notes: string[];
}
