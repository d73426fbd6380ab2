import { statSync } from "node:fs";
import type { Experiment } from "../../formats/experiment.ts";
import { slotsOf } from "../../formats/plan.ts";
import { NO_SPEND, type Spend } from "../../formats/spend.ts";
import { planFile, readEntries } from "../../ledger/ledger.ts";
import { isLocked } from "../../ledger/lock.ts";
import { settingsInForce } from "../../ledger/tuning-plan.ts";
import type { Report } from "../../report/report.ts";
import type { StoredRow } from "../../report/sources/stored-rows.ts";
import { listTrials, trialPath } from "../../results/folders.ts";
import { ResultStore } from "../../results/result-store.ts";
import { indexFile } from "../../results/results-index.ts";
import type { PageData } from "../data/page.ts";
import { pageData } from "../page-data.ts";
import {
  distinct,
  finishedIn,
  inRow,
  type JournalHashes,
  readJournalHashes,
  type StoredTrial,
} from "../trial/stories.ts";

/** All that is slow to work out, as it stood when the last trial finished. */
export interface PageSnapshot {
  data: PageData;
  split: string | undefined;
  finished: StoredTrial[];
  /** The trials whose journals may grow: those that have begun, in any split, and those that the rows still lack. */
  unfinished: StoredTrial[];
  finishedSpend: Spend;
  /** By path. It stands until the journal itself shows more, which a lost journal never will. */
  unfinishedSpends: ReadonlyMap<string, Spend>;
  budget: number | null;
  hashes: JournalHashes;
}

export async function takeSnapshot(
  experiment: Experiment | null,
  makeReport: () => Promise<Report>,
): Promise<PageSnapshot> {
  // Read before the report. A trial that finishes in between is then listed twice, where it would otherwise be missed.
  const store = experiment && new ResultStore(experiment);
  const report = await makeReport();
  const shown = { data: pageData(report), split: report.provenance?.split, finished: finishedIn(report.rows) };
  if (!store) {
    const noRun = { unfinished: [], finishedSpend: NO_SPEND, unfinishedSpends: new Map(), budget: null };
    return { ...shown, ...noRun, hashes: new Map() };
  }
  const planned = (report.rows as StoredRow[]).flatMap((row) =>
    slotsOf(row.tasks, row.repeats).flatMap(({ task, repeat }) => row.idsOf(task, repeat).map((id) => inRow(row, id))),
  );
  const all = distinct([...store.unfinished().map((id) => ({ id })), ...planned]);
  const settings = settingsInForce(experiment, readEntries(experiment));
  store.correctPrices(settings);
  return {
    ...shown,
    unfinished: all.filter(({ id }) => !store.results.has(trialPath(id))),
    finishedSpend: store.finishedSpend,
    unfinishedSpends: store.unfinishedSpends(),
    budget: settings.budget,
    hashes: readJournalHashes(experiment),
  };
}

/** Changes whenever a new snapshot would differ from the last. */
export function stampOf(experiment: Experiment): string {
  const files = [experiment.file, planFile(experiment, "ledger.jsonl"), indexFile(experiment)];
  return JSON.stringify([files.map(stampOfFile), isLocked(experiment) && listTrials(experiment).length]);
}

export function stampOfFile(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  return `${stats?.size} ${stats?.mtimeMs}`;
}
