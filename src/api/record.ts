import { realpathSync } from "node:fs";
import { type Experiment, findNamedFile, leadsOutside } from "../formats/experiment.ts";
import { type LedgerEntry, latest, latestDraw } from "../formats/ledger-entry.ts";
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
  const grouping = latestDraw(ledger).sample.stratify_by;
  const table = typeof grouping === "object" ? grouping?.outcomes : undefined;
  const notices = [
    ...seenElsewhereNotices(ledger),
    ...outsideNotices(experiment, plan.dataset.source),
    ...(table ? outsideNotices(experiment, table) : []),
  ];
  return { plan, document: planFile(experiment, "plan.md"), head: hash, notices };
}

/** Large data often lives outside the project, so it is read there. But a link can hide which file an author chose. */
export function outsideNotices({ root }: Experiment, path: string): string[] {
  const file = findNamedFile(root, path);
  if (!file || !leadsOutside(root, file)) return [];
  return [`This experiment reads ${realpathSync(file)}, outside the project. Its data will show in the record.`];
}
