import type { Experiment } from "../formats/experiment.ts";
import { type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import type { Plan } from "../formats/plan.ts";
import { seenElsewhereNotices } from "../ledger/history.ts";
import { planFile } from "../ledger/ledger.ts";

/** What a command that adds to the ledger leaves on record. */
export interface OnRecord {
  plan: Plan;
  /** The path of plan.md. */
  document: string;
  /** The hash that stands for the ledger's whole history: the one to commit or publish. */
  head: string;
  notices: string[];
}

export function onRecord(experiment: Experiment, ledger: readonly LedgerEntry[]): OnRecord {
  const { plan, hash } = latest(ledger);
  return { plan, document: planFile(experiment, "plan.md"), head: hash, notices: seenElsewhereNotices(ledger) };
}
