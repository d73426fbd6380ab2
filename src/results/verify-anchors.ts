import { damaged } from "../plan/jsonl.ts";
import { type LedgerEntry, planFile, readLedger } from "../plan/ledger.ts";
import { type IndexEntry, indexFile, readIndex } from "./index.ts";

/** The ledger, once it is known that neither it nor the results index has lost entries from its end. */
export function readAnchoredLedger(name: string): LedgerEntry[] {
  const index = readIndex(name);
  const ledger = readLedger(name);
  checkAnchors(name, ledger, index);
  return ledger;
}

/** A chain cannot show that its own end is missing, so each of the two names the other's head. */
export function checkAnchors(name: string, ledger: readonly LedgerEntry[], index: readonly IndexEntry[]): void {
  const ledgerFile = planFile(name, "ledger.jsonl");
  const heads = new Set(ledger.map(({ hash }) => hash));
  const orphan = index.findIndex((entry) => !heads.has(entry.ledger));
  if (orphan >= 0) throw damaged(ledgerFile, `lacks the entry that ${indexFile(name)}:${orphan + 1} ran under`);
  for (const [line, { index: anchor }] of ledger.entries()) {
    if (!anchor?.entries || index[anchor.entries - 1]?.hash === anchor.head) continue;
    const place = `${indexFile(name)}:${Math.min(anchor.entries, index.length + 1)}`;
    throw damaged(place, `is missing or was replaced: ${ledgerFile}:${line + 1} records ${anchor.entries} trials`);
  }
}
