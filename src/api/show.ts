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

const POLL_MS = 200;
/** Finding the next run reads all results, so it is done less often. */
const FIND_MS = 1000;

/** Every run of the task that the options leave: in each arm, and before and after an overflow. */
export async function show(name: string, task: string, options: TrialOptions = {}): Promise<TrialStory[]> {
  const experiment = locate(name, options);
  const trials = trialsOf(experiment, task, options).begun;
  if (trials.length === 0) throw noJournal(task);
  const hashes = readJournalHashes(experiment);
  return Promise.all(trials.map(async (trial) => (await readStory(experiment, trial, hashes)).story));
}

/** Tells the plan's runs as they go, one after another, until each has its verdict. It waits for any that is to come. */
export async function follow(name: string, task: string, options: FollowOptions): Promise<void> {
  const experiment = locate(name, options);
  const told = new Set<string>();
  for (let idle = false; ; ) {
    const { begun, awaited } = plannedRuns(experiment, task, options);
    const next = begun.find((trial) => !told.has(journalOf(experiment, trial)));
    if (next) {
      await followOne(experiment, next, options);
      told.add(journalOf(experiment, next));
      continue;
    }
    const locked = isLocked(experiment);
    if (told.size > 0 && !(awaited && locked)) return;
    if (!awaited) throw noJournal(task);
    if (!locked && !idle) options.onIdle?.();
    idle = !locked;
    await sleep(FIND_MS, undefined, { signal: options.signal });
  }
}

async function followOne(experiment: Experiment, trial: StoredTrial, { signal, onStory, onIdle }: FollowOptions) {
  const hashes = readJournalHashes(experiment);
  for (let last = "", idle = false; ; await sleep(POLL_MS, undefined, { signal })) {
    const [locked, stamp] = [isLocked(experiment), stampOfFile(journalOf(experiment, trial))];
    if (stamp !== last) {
      const { story, intact } = await readStory(experiment, trial, hashes);
      onStory(story);
      if (story.resolved !== null || !intact) return;
    }
    if (!locked && !idle) onIdle?.();
    [last, idle] = [stamp, !locked];
  }
}

/**
 * The task's runs that have a journal, by arm and row, and whether any run is still to come. Where the plan has no
 * such run, they are those of `try`.
 */
export function trialsOf(experiment: Experiment, task: string, options: TrialOptions): Runs {
  const { split, arm, repeat = 1 } = options;
  const tries = split === undefined && repeat === 1 ? latestTries(experiment, task) : [];
  if (tries.length === 0) return plannedRuns(experiment, task, options);
  // A task that was tried is never formal.
  if (readEntries(experiment).at(-1)?.plan.sample.tuning.includes(task)) {
    const planned = plannedRuns(experiment, task, options);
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

interface Runs {
  /** A row's `ids` are its first run's and any rerun's. */
  rows: { arm: string; ids: TrialId[] }[];
  begun: StoredTrial[];
  awaited: boolean;
}

function plannedRuns(experiment: Experiment, task: string, { split: wanted, arm, repeat = 1 }: TrialOptions): Runs {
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
