import { seenElsewhereNotices } from "../plan/history.ts";
import { type LedgerEntry, latest, planFile } from "../plan/ledger.ts";
import { plain } from "../report/terminal-text.ts";

/** How every command that adds to the ledger ends. */
export function printRecord(name: string, ledger: readonly LedgerEntry[], lines: string[]): void {
  const { hash } = latest(ledger);
  const overlaps = seenElsewhereNotices(ledger);
  const record = [`Plan: ${planFile(name, "plan.md")}`, `Ledger head: ${hash}`];
  console.log(plain([...lines, ...overlaps, "", ...record].join("\n")));
}
