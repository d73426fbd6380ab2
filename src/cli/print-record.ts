import { type LedgerEntry, latest, planFile } from "../plan/ledger.ts";
import { plain } from "../report/terminal-text.ts";

/** How every command that adds to the ledger ends. */
export function printRecord(name: string, ledger: readonly LedgerEntry[], lines: string[]): void {
  const { hash, tuned_elsewhere = [] } = latest(ledger);
  const overlaps = tuned_elsewhere.map(
    ({ experiment, tasks }) =>
      `Tuning tasks of ${experiment} among the formal ones: ${tasks.length}. The plan says so.`,
  );
  const record = [`Plan: ${planFile(name, "plan.md")}`, `Ledger head: ${hash}`];
  console.log(plain([...lines, ...overlaps, "", ...record].join("\n")));
}
