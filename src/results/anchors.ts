import type { Experiment } from "../formats/experiment.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { damaged } from "../formats/jsonl.ts";
import type { LedgerEntry } from "../formats/ledger-entry.ts";
import { planFile, readLedger } from "../ledger/ledger.ts";
import { recordStop } from "../ledger/run-entries.ts";
import type { ResultStore } from "./result-store.ts";
import { indexFile, readIndex } from "./results-index.ts";

/** The ledger, once it is known that neither it nor the results index has lost entries from its end. */
export function readAnchoredLedger(experiment: Experiment): LedgerEntry[] {
  const index = readIndex(experiment);
  const ledger = readLedger(experiment);
  checkAnchors(experiment, ledger, index);
  return ledger;
}

/** A chain cannot show that its own end is missing, so each of the two names the other's head. */
export function checkAnchors(
  experiment: Experiment,
  ledger: readonly LedgerEntry[],
  index: readonly IndexEntry[],
): void {
  const ledgerFile = planFile(experiment, "ledger.jsonl");
  const heads = new Set(ledger.map(({ hash }) => hash));
  // A task may be tried before there is a ledger.
  const orphan = index.findIndex(({ ledger, trial }) => !heads.has(ledger) && trial.split !== "try");
  if (orphan >= 0) throw damaged(ledgerFile, `lacks the entry that ${indexFile(experiment)}:${orphan + 1} ran under`);
  for (const [line, { index: anchor }] of ledger.entries()) {
    if (!anchor?.entries || index[anchor.entries - 1]?.hash === anchor.head) continue;
    const place = `${indexFile(experiment)}:${Math.min(anchor.entries, index.length + 1)}`;
    throw damaged(place, `is missing or was replaced: ${ledgerFile}:${line + 1} records ${anchor.entries} trials`);
  }
}

/** Puts the head of the results index, and the formal trials that have begun, in the ledger. The caller holds the lock. */
export function anchorResults(store: ResultStore): void {
  const index = store.last && { entries: store.entries, head: store.last.hash };
  recordStop(
    store.experiment,
    index,
    store.begun().filter(({ trial }) => trial.split === "formal"),
  );
}
