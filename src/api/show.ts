import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { latest } from "../formats/ledger-entry.ts";
import { Split } from "../formats/plan.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { readEntries, readLedger } from "../ledger/ledger.ts";
import { isLocked } from "../ledger/lock.ts";
import { rowNamed } from "../report/report.ts";
import { experimentSource } from "../report/sources/experiment.ts";
import { trialFile } from "../results/folders.ts";
import { latestTries } from "../results/tries.ts";
import type { TrialStory } from "../viewer/data/trial.ts";
import { stampOfFile } from "../viewer/live/snapshot.ts";
import { distinct, inRow, readJournalHashes, readStory, type StoredTrial } from "../viewer/trial/stories.ts";
import { locate, type ProjectOptions } from "./project.ts";

export interface TrialOptions extends ProjectOptions {
  split?: Split;
  /** An arm's name, or any row's. */
  arm?: string;
  repeat?: number;
}

export interface FollowOptions extends TrialOptions {
  signal?: AbortSignal;
  /** Called with a trial's story so far, whenever its journal has grown. */
  onStory(story: TrialStory): void;
  /** Called once for each wait on an experiment that no command is running. */
  onIdle?(): void;
}

export const POLL_MS = 200;
/** Finding the next run reads all results, so it is done less often. */
const FIND_MS = 1000;

/** The task's trial in each arm that the options choose, followed by its rerun if it overflowed. */
export async function show(name: string, task: string, options: TrialOptions = {}): Promise<TrialStory[]> {
  const experiment = locate(name, options);
  const trials = trialsOfTask(experiment, task, options).begun;
  if (trials.length === 0) throw noJournal(task);
  const hashes = readJournalHashes(experiment);
  return Promise.all(trials.map(async (trial) => (await readStory(experiment, trial, hashes)).story));
}

/** Tells the task's planned trials as they run, one after another. It waits for any that has yet to begin. */
export async function follow(name: string, task: string, options: FollowOptions): Promise<void> {
  const experiment = locate(name, options);
  let wasIdle = false;
  async function wait(ms: number): Promise<boolean> {
    const isIdle = !isLocked(experiment);
    if (isIdle && !wasIdle) options.onIdle?.();
    wasIdle = isIdle;
    return sleep(ms, true, { signal: options.signal });
  }

  const told = new Set<string>();
  while (true) {
    const { begun, awaited } = plannedTrialsOf(experiment, task, options);
    const next = begun.find((trial) => !told.has(journalOf(experiment, trial)));
    if (next) {
      await followTrial(experiment, next, options.onStory, () => wait(POLL_MS));
      told.add(journalOf(experiment, next));
      continue;
    }
    if (told.size > 0 && !(awaited && isLocked(experiment))) return;
    if (!awaited) throw noJournal(task);
    await wait(FIND_MS);
  }
}

/** Gives `onStory` the trial's story whenever its journal has grown, until it has a verdict or `wait` gives false. */
export async function followTrial(
  experiment: Experiment,
  trial: StoredTrial,
  onStory: (story: TrialStory) => void,
  wait: () => Promise<boolean>,
): Promise<void> {
  // The index may still hold the hash of a deleted run of this trial, which says nothing of the one under way.
  const isFinished = existsSync(trialFile(experiment, trial.id, "result.json"));
  const hashes = isFinished ? readJournalHashes(experiment) : new Map();
  let told = "";
  do {
    const stamp = stampOfFile(journalOf(experiment, trial));
    if (stamp === told) continue;
    told = stamp;
    const { story, intact } = await readStory(experiment, trial, hashes);
    onStory(story);
    if (story.resolved !== null || !intact) return;
  } while (await wait());
}

/** Where a task's trials are stored: those that the plan calls for or, where none of them has begun, those of `try`. */
export function trialsOfTask(experiment: Experiment, task: string, options: TrialOptions): TaskTrials {
  const { split, arm, repeat = 1 } = options;
  const tries = split === undefined && repeat === 1 ? latestTries(experiment, task) : [];
  if (tries.length === 0) return plannedTrialsOf(experiment, task, options);
  // A task that was tried is never formal.
  if (readEntries(experiment).at(-1)?.plan.sample.tuning.includes(task)) {
    const planned = plannedTrialsOf(experiment, task, options);
    if (planned.begun.length > 0) return planned;
  }
  const chosen = tries.filter((id) => (arm ?? id.arm) === id.arm);
  if (chosen.length === 0) throw new Refusal(`${task} was tried only in: ${tries.map((id) => id.arm).join(", ")}.`);
  return {
    rows: chosen.map((id) => ({ arm: id.arm, ids: [id] })),
    begun: chosen.map((id) => ({ id })),
    awaited: false,
  };
}

interface TaskTrials {
  /** A row's `ids` are its first run's and any rerun's. */
  rows: { arm: string; ids: TrialId[] }[];
  /** Those that have a journal. */
  begun: StoredTrial[];
  /** Whether any is still to finish. */
  awaited: boolean;
}

function plannedTrialsOf(
  experiment: Experiment,
  task: string,
  { split: wanted, arm, repeat = 1 }: TrialOptions,
): TaskTrials {
  const { sample } = latest(readLedger(experiment)).plan;
  const split = wanted ?? Split.options.find((one) => sample[one].includes(task));
  if (!split || !sample[split].includes(task)) {
    const place = wanted ? `${wanted} split` : "sample";
    throw new Refusal(`${task} is not in the ${place}. See preregistration/${experiment}/sample.json.`);
  }
  const all = experimentSource(experiment, split).rows;
  const ofArm = all.filter((row) => (arm ?? row.arm) === row.arm);
  const rows = ofArm.length > 0 ? ofArm : [rowNamed(all, arm ?? "")];
  const trials = distinct(rows.flatMap((row) => row.idsOf(task, repeat).map((id) => inRow(row, id))));
  const awaited = rows.some(
    ({ settings, tasks, repeats, trials: finished }) =>
      !settings.superseded &&
      !settings.imported &&
      tasks.includes(task) &&
      repeat <= repeats &&
      !finished.some((one) => one.task === task && one.repeat === repeat),
  );
  return {
    rows: rows.map((row) => ({ arm: row.arm, ids: row.idsOf(task, repeat) })),
    awaited,
    begun: trials.filter((trial) => existsSync(journalOf(experiment, trial))),
  };
}

function journalOf(experiment: Experiment, { id }: StoredTrial): string {
  return trialFile(experiment, id, "journal.jsonl");
}

function noJournal(task: string): Refusal {
  return new Refusal(`${task} has no journal there: it has not run, or only its outcome was imported.`);
}
