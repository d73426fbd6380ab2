import type { RunOptions } from "../controller/controller.ts";
import { Refusal } from "../formats/errors.ts";
import type { ImportRecord } from "../formats/import-record.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import { type ImportedArm, mostRepeats, type Plan, Split, slotsOf, tasksOf } from "../formats/plan.ts";
import { armFor, type Offered, recordsOf } from "../imports/planned-import.ts";
import { storeOutcomes } from "../imports/store-outcomes.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordImport } from "../ledger/run-entries.ts";
import { type ImportedFile, type ImportedOutcome, unresolved } from "../readers/imported.ts";
import { hashImport, readImport } from "../readers/read-import.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { defaultSplit } from "../results/default-split.ts";
import { ResultStore } from "../results/result-store.ts";
import { counted } from "../text/figures.ts";
import { someOf } from "../text/lists.ts";
import { inProject, locate, type ProjectOptions } from "./project.ts";

export interface ImportOptions extends ProjectOptions, RunOptions {
  /** The arm's name. In a table of several arms, it also says which to take. */
  arm: string;
  split?: Split;
  /** Which repeat of the arm the file holds. */
  repeat?: number;
  /** What becomes of the split's tasks that the file lacks. By default they stay missing, for a later file to add. */
  absent?: "missing" | "unresolved" | "refuse";
}

export interface Imported {
  kind: ImportedArm["kind"];
  split: Split;
  /** The split's tasks, and how many of them the file gives. */
  tasks: number;
  given: number;
  /** The file's tasks that are not in that split, and whether the other split has any of them. */
  skipped: number;
  inOtherSplit: boolean;
  /** What the ledger holds of this file. Nothing, where it only repeats what the arm has. */
  records: ImportRecord[];
}

/** Adds another agent's results as an arm: patches are graded, and verdicts are taken as given. */
export async function importArm(name: string, file: string, options: ImportOptions): Promise<Imported> {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const ledger = readAnchoredLedger(experiment);
  const store = new ResultStore(experiment);
  const recorded = latest(ledger).plan;
  const path = inProject(file, options);
  const read = await readImport(path, "predictions");
  const inFile = trialsIn(read, recorded, file, options);

  // Choose the split, and keep the file's trials that are in it.
  const usual = isFrozen(ledger) ? "formal" : defaultSplit(ledger, store);
  const split = splitWith(inFile, recorded, options.split ? [options.split] : [usual, ...Split.options], file);
  const planned = new Set(tasksOf(recorded, split));
  const given = inFile.filter(({ task }) => planned.has(task));
  const gradesFormally = read.kind === "predictions" && split === "formal" && isFrozen(ledger);
  const { plan, tasks } = await planToRun(experiment, gradesFormally ? "formal" : "tuning");

  // Join them to what the arm has already, and settle what becomes of the tasks that are still absent.
  const alone: ImportedArm = { name: options.arm, split, kind: read.kind, sha256: hashImport(read, path) };
  const offer = { arm: alone, repeat: options.repeat, trials: given };
  const into = armFor(offer, store, ledger);
  const absent = absentFrom(given, [...planned], options.repeat).filter((slot) => !into.has(slot));
  // An import that was interrupted goes on as the ledger says, whatever is asked now.
  const onRecord = new Set(recordsOf(into.arm, offer).flatMap((one) => one.counted_unresolved?.absent ?? []));
  const failing = absent.filter(({ task }) => options.absent === "unresolved" || onRecord.has(task));
  if (failing.length < absent.length) announceAbsent(absent, `${planned.size} ${split} tasks`, file, options);
  const trials = [...given, ...failing.map((slot) => withNoVerdict(slot, read.kind))];

  // The ledger comes first, so that an import that is cut short is on record and can be finished.
  const arm = into.with({ ...offer, trials });
  recordImport(experiment, arm);
  if (read.kind === "outcomes") {
    const outcomes = trials.filter((trial) => "resolved" in trial);
    storeOutcomes(store, into, tasks, outcomes);
  } else {
    const patches = trials.filter((trial) => "patch" in trial);
    const { gradePatches } = await import("../controller/imported-patches.ts");
    const { redis, concurrency, signal, onEvent } = options;
    await gradePatches({ store, plan, tasks, into, patches }, { redis, concurrency, signal, onEvent });
  }

  const skipped = new Set(inFile.map(({ task }) => task).filter((task) => !planned.has(task)));
  return {
    kind: read.kind,
    split,
    tasks: planned.size,
    given: new Set(given.map(({ task }) => task)).size,
    skipped: skipped.size,
    inOtherSplit: tasksOf(recorded, split === "formal" ? "tuning" : "formal").some((task) => skipped.has(task)),
    records: recordsOf(arm, offer),
  };
}

/** The file's trials of one arm. Tasks that its own run had no prediction for are absent, as in a file of patches. */
function trialsIn(read: ImportedFile, plan: Plan, file: string, options: ImportOptions): Offered[] {
  const { repeat } = options;
  const trials = read.kind === "predictions" ? read.patches : ofOneArm(read.outcomes, options.arm, file);
  const all = [...trials, ...unlisted(read, plan, file, options)].filter(({ cause }) => cause !== "absent");
  if (repeat === undefined) return all;
  if (mostRepeats(trials) > 1) throw new Refusal(`${file} numbers its own repeats. Leave out --repeat.`);
  return all.map((trial) => ({ ...trial, repeat }));
}

function ofOneArm(outcomes: ImportedOutcome[], name: string, file: string): ImportedOutcome[] {
  const arms = new Set(outcomes.map(({ arm }) => arm ?? name));
  if (arms.size <= 1) return outcomes;
  if (arms.has(name)) return outcomes.filter(({ arm }) => arm === name);
  throw new Refusal(`${file} holds several arms. Name one of them with --arm: ${someOf([...arms], 8)}.`);
}

/**
 * A leaderboard's file lists only the tasks that resolved, so the rest of our sample failed. That follows only if its
 * run was on our dataset.
 */
function unlisted(read: ImportedFile, plan: Plan, file: string, { split, onEvent }: ImportOptions): ImportedOutcome[] {
  if (read.kind !== "outcomes" || read.omits?.which !== "failed") return [];
  const { total = plan.dataset.tasks } = read.omits;
  const listed = new Set(read.outcomes.map(({ task }) => task));
  const sample = [...plan.sample.formal, ...plan.sample.tuning];
  if (total !== plan.dataset.tasks || !(split || sample.some((task) => listed.has(task)))) return [];
  const text = `${file} does not list the tasks that failed, so every task that it leaves out counts as unresolved.`;
  onEvent?.({ type: "note", text });
  return sample.filter((task) => !listed.has(task)).map((task) => unresolved(task));
}

function splitWith(trials: readonly Offered[], plan: Plan, candidates: Split[], file: string): Split {
  const given = new Set(trials.map(({ task }) => task));
  const split = candidates.find((one) => tasksOf(plan, one).some((task) => given.has(task)));
  if (split) return split;
  const where = candidates.length === 1 ? `${candidates[0]} split` : "sample";
  const example = trials[0] ? `, such as ${trials[0].task}` : "";
  throw new Refusal(`No task of ${file} is in the ${where}. Check its instance ids${example}.`);
}

/** One trial's place in an arm. */
type Slot = { task: string; repeat: number };

function absentFrom(given: readonly Offered[], tasks: string[], repeat: number | undefined): Slot[] {
  const slots = repeat ? tasks.map((task) => ({ task, repeat })) : slotsOf(tasks, mostRepeats(given));
  const keys = new Set(given.map((trial) => `${trial.repeat}/${trial.task}`));
  return slots.filter((slot) => !keys.has(`${slot.repeat}/${slot.task}`));
}

function announceAbsent(absent: Slot[], ofSplit: string, file: string, options: ImportOptions): void {
  const ids = [...new Set(absent.map(({ task }) => task))];
  const lack = `${file} lacks ${ids.length} of the ${ofSplit} (${someOf(ids)}), so the arm would have bounds and no rate.`;
  const ways = "To count them as unresolved, as leaderboards do, add --absent unresolved.";
  if (options.absent === "refuse") {
    const later = `To add the ${counted(ids.length, "task")} from another file later, add --absent missing.`;
    throw new Refusal(`${lack} Nothing is recorded yet.\n${ways}\n${later}`);
  }
  options.onEvent?.({ type: "note", text: `${lack} ${ways} Or import a file that adds them, under the same --arm.` });
}

/** An absent prediction is an empty patch, which the harness does not run. */
function withNoVerdict(slot: Slot, kind: ImportedArm["kind"]): Offered {
  if (kind === "outcomes") return { ...unresolved(slot.task, "absent"), ...slot };
  return { ...slot, patch: "", mended: false, cost: null, cause: "absent" };
}
