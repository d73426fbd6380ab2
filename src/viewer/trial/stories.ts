import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { runsOf } from "../../analysis/trials.ts";
import type { TrialConfig } from "../../formats/config.ts";
import { messageOf, Refusal } from "../../formats/errors.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { byCodePoint } from "../../formats/hash.ts";
import { eventsOf, type JournalEvent } from "../../formats/journal.ts";
import { hashTextFile } from "../../formats/jsonl.ts";
import type { Prices } from "../../formats/model.ts";
import type { TrialId } from "../../formats/trial-id.ts";
import type { Report } from "../../report/report.ts";
import type { Row } from "../../report/sources/source.ts";
import { eachEvent, readConfigFile, trialFile, trialPath } from "../../results/folders.ts";
import { atPrices } from "../../results/repricing.ts";
import { readIndex } from "../../results/results-index.ts";
import { readTrialEvents } from "../../results/trial-events.ts";
import { someOf } from "../../text/lists.ts";
import type { TrialStory } from "../data/trial.ts";
import { storyOf } from "./story.ts";

/** A trial to show, with its row's arm and prices, which may have been renamed or corrected since it ran. */
export interface StoredTrial {
  id: TrialId;
  arm?: string;
  prices?: Prices | null;
}

/** From each finished trial's path to the hash that the index has of its journal. */
export type JournalHashes = ReadonlyMap<string, string | undefined>;

export function readJournalHashes(experiment: Experiment): JournalHashes {
  return new Map(readIndex(experiment).map(({ trial, files }) => [trialPath(trial), files["journal.jsonl"]]));
}

export function inRow({ arm, settings }: Row & { arm?: string }, id: TrialId): StoredTrial {
  return { id, arm, prices: settings.trial_config?.model.prices };
}

/** Rows may share a trial. This gives each one once, sorted by task. */
export function distinct(trials: readonly StoredTrial[]): StoredTrial[] {
  const byPath = new Map(trials.map((trial) => [trialPath(trial.id), trial]));
  return [...byPath.values()].sort((a, b) => byCodePoint(a.id.task, b.id.task));
}

/** The rows' finished runs that have a journal. */
export function finishedIn(rows: readonly Row[]): StoredTrial[] {
  return distinct(rows.flatMap((row) => row.trials.flatMap(runsOf).flatMap(({ id }) => (id ? inRow(row, id) : []))));
}

/** A journal that was edited or cannot be read still gives a story, with a warning, and `intact` is false. */
export async function readStory(
  experiment: Experiment,
  { id, arm = id.arm, prices }: StoredTrial,
  hashes: JournalHashes,
) {
  const problems: string[] = [];
  let told: TrialStory;
  try {
    problems.push(...journalEdits(experiment, id, hashes));
    const run = runOf(experiment, id);
    const config = readTrialConfig(experiment, run);
    const events = await withWhatWasShown(config, readTrialEvents(experiment, id));
    const corrected = prices !== undefined && !isDeepStrictEqual(prices, config?.model.prices);
    told = storyOf(id, config, corrected ? atPrices(events, prices) : events, arm);
    if (run !== id) told.summary.push(`This is a later grading of the patch of ${trialPath(run)}.`);
    if (corrected) told.summary.push("Its costs are at the plan's corrected prices, not those that it ran under.");
  } catch (error) {
    // An edited journal may fail in any way.
    if (!(error instanceof Refusal) && problems.length === 0) throw error;
    problems.push(messageOf(error));
    told = storyOf(id, null, [], arm);
  }
  return { story: { ...told, warnings: [...problems, ...told.warnings] }, intact: problems.length === 0 };
}

/** Where the agent's run is stored: a regraded trial's journal opens by naming another's. */
export function runOf(experiment: Experiment, id: TrialId): TrialId {
  for (const event of eachEvent(experiment, id)) {
    if (event.type !== "open") return event.type === "reuse" ? event.trial : id;
  }
  return id;
}

export function readTrialConfig(experiment: Experiment, id: TrialId): TrialConfig | null {
  const configFile = readConfigFile(experiment, id);
  return configFile.source === "agent" ? configFile.config : null;
}

/** The report, under a notice where the trials at `altered` are not intact. */
export function withEditsNoted(report: Report, altered: readonly string[]): Report {
  if (altered.length === 0) return report;
  const notice = `Journals were edited or lost since they were indexed: ${someOf(altered)}.`;
  return { ...report, notices: [notice, ...report.notices] };
}

/** Warnings where the trial's journal no longer matches the index or, for a regrade, the journal of its run does not. */
export function journalEdits(experiment: Experiment, id: TrialId, hashes: JournalHashes): string[] {
  const own = editsOf(experiment, id, hashes);
  if (own.length > 0) return own;
  const run = runOf(experiment, id);
  return run === id ? [] : editsOf(experiment, run, hashes);
}

function editsOf(experiment: Experiment, id: TrialId, hashes: JournalHashes): string[] {
  const [file, due] = [trialFile(experiment, id, "journal.jsonl"), hashes.get(trialPath(id))];
  // A tuning trial may be deleted and run again, and until it ends the index has the earlier run's hash.
  if (due === undefined || !existsSync(trialFile(experiment, id, "result.json"))) return [];
  if (existsSync(file) && hashTextFile(file) === due) return [];
  const problem = existsSync(file) ? "was edited" : "is missing";
  const advice = `It does not match the index, so do not trust what follows. Run: swetrial verify ${experiment}`;
  return [`The journal of ${trialPath(id)} ${problem}. ${advice}`];
}

/** Version 1 did not record clipped outputs or malformed replies. Its strategies were all built in, so a replay is safe. */
async function withWhatWasShown(config: TrialConfig | null, events: JournalEvent[]): Promise<JournalEvent[]> {
  if (!config || config.context.source !== undefined || eventsOf(events, "open")[0]?.version !== 1) return events;
  return (await import("../../../worker/agents/builtin/replay.ts")).withWhatWasShown(config, events);
}
