// The statistics of a report, as pure functions over finished trials. This file has the trials and samples that the
// others take: rates.ts is for one arm, comparisons.ts for two, and strata.ts and looks.ts for the two designs.

import { overflowed } from "../formats/config-file.ts";
import type { Draw } from "../formats/draw.ts";
import type { ExitReason, Flag, Outcome } from "../formats/journal.ts";
import type { Measures } from "../formats/measures.ts";
import { mean } from "../formats/numbers.ts";
import type { TrialId } from "../formats/trial-id.ts";
import type { PlannedLook } from "./looks.ts";

/** A finished trial, whether it comes from our results or from a table, which may know less. */
export interface FinishedTrial {
  task: string;
  repeat: number;
  repo: string | null;
  difficulty: string | null;
  exit_reason: ExitReason | null;
  resolved: boolean;
  outcome: Outcome | null;
  flags: Flag[];
  cost: number | null;
  code: string | null;
  resumes?: number;
  restarts?: number;
  measures: Partial<Measures> | null;
  /** Where its journal is stored. */
  id: TrialId | null;
  /** Present where it ran under other prices: whether today's would have ended it at another step. */
  cost_limit_moved?: boolean;
  /** The run that overflowed, where this is its rerun. */
  replaced?: FinishedTrial;
}

/** The trials that were planned, and those of them that have finished. */
export interface Sample {
  tasks: readonly string[];
  repeats: number;
  trials: readonly FinishedTrial[];
  /** The dataset's strata, where the tasks were drawn by earlier outcomes and the rate takes credit for that. */
  strata?: Draw["strata"];
  /** The look at which the arm stopped early. `tasks` then holds only that look's. */
  stop?: PlannedLook;
}

export function trialOf(given: Pick<FinishedTrial, "task" | "resolved"> & Partial<FinishedTrial>): FinishedTrial {
  // SWE-bench's ids are OWNER__REPOSITORY-NUMBER.
  const repo = /^([\w.-]{1,100})__([\w.-]{1,100})-\d+$/.exec(given.task)?.slice(1).join("/") ?? null;
  const unknown = { difficulty: null, exit_reason: null, outcome: null, cost: null, code: null, measures: null };
  return { repeat: 1, repo, flags: [], id: null, ...unknown, ...given };
}

export function slotKey({ task, repeat }: Pick<FinishedTrial, "task" | "repeat">): string {
  return `${repeat}/${task}`;
}

/** A rerun's outcome replaces the first even where it is worse. Until it has one, the trial is missing. */
export function withOverflowReruns(first: readonly FinishedTrial[], reruns: readonly FinishedTrial[]): FinishedTrial[] {
  const rerunOf = new Map(reruns.map((rerun) => [slotKey(rerun), rerun]));
  return first.flatMap((trial) => {
    if (!overflowed(trial.exit_reason)) return [trial];
    const rerun = rerunOf.get(slotKey(trial));
    return rerun ? [{ ...rerun, replaced: trial }] : [];
  });
}

/** The trial's run and, where that is a rerun, the run before it. Both were paid for. */
export function runsOf(trial: FinishedTrial): FinishedTrial[] {
  return trial.replaced ? [trial.replaced, trial] : [trial];
}

export function groupBy<Item, Key>(items: readonly Item[], keyFor: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyFor(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The task is the unit of analysis: each one whose repeats have all finished gives one mean. */
export function taskMeans(
  { trials, repeats }: Sample,
  valueFor: (trial: FinishedTrial) => number,
): Map<string, number> {
  const complete = [...groupBy(trials, ({ task }) => task)].filter(([, group]) => group.length === repeats);
  return new Map(complete.map(([task, group]) => [task, mean(group.map(valueFor))]));
}

export function missingOf({ tasks, repeats, trials }: Sample): number {
  return tasks.length * repeats - trials.length;
}

/** In sums, an unknown amount is NaN, which makes the total unknown too. This turns it back into null. */
export function known(amount: number): number | null {
  return Number.isFinite(amount) ? amount : null;
}
