import { isDeepStrictEqual } from "node:util";
import { GradingConfig } from "../formats/config.ts";
import { type ConfigFile, configHash, overflowed } from "../formats/config-file.ts";
import type { NewEvent } from "../formats/journal.ts";
import { type Entry, hasStarted } from "../formats/ledger-entry.ts";
import { type Plan, type Split, slotsOf, tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { registeredPlan } from "../ledger/history.ts";
import { readLedger } from "../ledger/ledger.ts";
import { Looks } from "../ledger/looks.ts";
import { shuffled, taskOrder } from "../tasks/sample.ts";
import { trialPath } from "./folders.ts";
import { patchSourceOf, reuseRun } from "./trial-events.ts";
import { agentProgress, type Finished, type PlannedTrial, type Series, TrialFinder } from "./trial-finder.ts";

/**
 * A split's trials in the named arms, or in all. They come task by task with the arms shuffled, so that drift or a
 * spent budget hits all arms alike.
 */
export function plannedTrials(store: Finished, plan: Plan, split: Split, names?: readonly string[]): PlannedTrial[] {
  const ledger = split === "formal" ? readLedger(store.experiment) : undefined;
  const looks = ledger && Looks.of(ledger);
  const registered = ledger && registeredGradings(store, ledger, plan);
  const trials = trialsOf(new TrialFinder(store, plan, split), plan, taskOrder(plan, split), names, registered);
  return trials.filter(({ id }) => !looks?.leavesOut(id.arm, id.task));
}

export function trialsOf(
  finder: TrialFinder,
  plan: Plan,
  tasks: readonly string[],
  names?: readonly string[],
  registered?: RegisteredGradings,
): PlannedTrial[] {
  const chosen = finder.arms.filter(({ name }) => names?.includes(name) ?? true);
  const arms = chosen.map((arm) => ({ name: arm.name, series: finder.ofArm(arm) }));
  return slotsOf(tasks, plan.repeats).flatMap(({ task, repeat }) =>
    shuffled(plan, arms, ({ name }) => `${task}:${repeat}:${name}`).map(({ name, series: [first, reruns] }) => {
      const runIn = (series: Series) =>
        followedBy(series.trial(task, repeat), (result) => registered?.(result, series, first));
      const rerun = ({ exit_reason }: Result) => (reruns && overflowed(exit_reason) ? runIn(reruns) : undefined);
      return inArm(name, followedBy(runIn(first), rerun));
    }),
  );
}

/** The trial, if it is lacking, that grades a result's patch as registered. `first` is the arm's series of first runs. */
type RegisteredGradings = (result: Result, series: Series, first: Series) => PlannedTrial | undefined;

/**
 * After an amendment of the grading in mid-run, later patches are graded as registered too, so that the registered
 * figure can still be had. That is left out where the amendment took something away, such as the network or memory:
 * the registered grading may then be unsafe on this machine, or unable to finish.
 */
function registeredGradings(store: Finished, ledger: readonly Entry[], plan: Plan): RegisteredGradings | undefined {
  const registered = registeredPlan(ledger);
  const [then, now] = [registered.grading, plan.grading];
  const tookAway = GradingConfig.keyof().options.some((key) => now[key] < then[key]);
  const sameHarness = registered.fingerprint.harness === plan.fingerprint.harness;
  if (!hasStarted(ledger) || isDeepStrictEqual(then, now) || tookAway || !sameHarness) return undefined;

  const finder = new TrialFinder(store, registered, "formal");
  const arms = registered.arms.map((arm) => finder.ofArm(arm));
  const tasks = new Set(tasksOf(registered, "formal"));
  return (result, { key }, first) => {
    const { task, repeat } = result;
    if (!tasks.has(task) || repeat > registered.repeats) return undefined;
    const arm = arms.find(([itsFirst]) => itsFirst.key === first.key);
    const trial = arm?.find((series) => series?.key === key)?.trial(task, repeat);
    if (!trial || store.results.has(trialPath(trial.id))) return undefined;
    // Version 1 ran the agent anew under a changed grading, and may have left the first run half done.
    if (agentProgress(store.experiment, trial.id) === "has paid") return undefined;
    const opening = () => reuseRun(store.experiment, patchSourceOf(result));
    return { id: trial.id, configFile: trial.configFile, opening };
  };
}

/** The imported predictions that a regrade covers. */
export function regradedImports(store: Finished, ledger: readonly Entry[], plan: Plan, split: Split): PlannedTrial[] {
  const finder = new TrialFinder(store, plan, split);
  return plan.imports
    .filter((arm) => arm.split === split)
    .flatMap((arm) => {
      const { series, imported } = finder.ofImport(ledger, arm);
      return imported
        .filter(({ task }) => series.regradeOf(task))
        .map(({ task, repeat }) => series.trial(task, repeat));
    });
}

/** `trial` and all that it calls for, and then what `after` makes of the last result. */
function followedBy(trial: PlannedTrial, after: (result: Result) => PlannedTrial | undefined): PlannedTrial {
  return {
    ...trial,
    next(result) {
      const own = trial.next?.(result);
      return own ? followedBy(own, after) : after(result);
    },
  };
}

/** `trial` and all that it calls for, under the arm's present name. */
function inArm(armName: string, trial: PlannedTrial): PlannedTrial {
  return {
    ...trial,
    armName,
    next(result) {
      const next = trial.next?.(result);
      return next && inArm(armName, next);
    },
  };
}

/** Sorts `work`, and all that its results call for, into what has a result and what has none. */
export function splitByResult(store: Finished, work: PlannedTrial[]): { results: Result[]; pending: PlannedTrial[] } {
  const results: Result[] = [];
  const pending: PlannedTrial[] = [];
  for (const first of work) {
    let trial: PlannedTrial | undefined = first;
    while (trial) {
      const result: Result | undefined = store.results.get(trialPath(trial.id));
      if (result) results.push(result);
      else pending.push(trial);
      trial = result && trial.next?.(result);
    }
  }
  return { results, pending };
}

export function hashed<Kind extends ConfigFile>(configFile: Kind): { configFile: Kind; config: string } {
  return { configFile, config: configHash(configFile) };
}

export function taskById(tasks: Map<string, Task>, id: string): Task {
  const task = tasks.get(id);
  if (!task) throw new Error(`The dataset has no task ${id}.`);
  return task;
}

/** A trial's id as people know it: under its arm's present name. */
export function asNamed({ id, armName = id.arm }: Pick<PlannedTrial, "id" | "armName">): TrialId {
  return { ...id, arm: armName };
}

export function titleOf({ arm, task, repeat }: Pick<TrialId, "arm" | "task" | "repeat">): string {
  return `${arm} ${task}${repeat > 1 ? ` (${repeat})` : ""}`;
}

/** The opening of a trial whose patch no agent of ours makes: a control, or an imported prediction. */
export function suppliedPatch(patch: string): () => NewEvent[] {
  return () => [{ type: "exit", reason: null, patch, left_out: [] }];
}
