import { type ConfigFile, configHash, overflowed } from "../formats/config-file.ts";
import type { NewEvent } from "../formats/journal.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import type { Plan, Split } from "../formats/plan.ts";
import { slotsOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { readLedger } from "../ledger/ledger.ts";
import { Looks } from "../ledger/looks.ts";
import { shuffled, taskOrder } from "../tasks/sample.ts";
import { trialPath } from "./folders.ts";
import type { Finished, PlannedTrial } from "./trial-finder.ts";
import { TrialFinder } from "./trial-finder.ts";

/**
 * A split's trials in the named arms, or in all. They come task by task with the arms shuffled, so that drift or a
 * spent budget hits all arms alike.
 */
export function plannedTrials(store: Finished, plan: Plan, split: Split, names?: readonly string[]): PlannedTrial[] {
  const looks = split === "formal" && plan.looks ? Looks.of(readLedger(store.experiment)) : undefined;
  const trials = trialsOf(new TrialFinder(store, plan, split), plan, taskOrder(plan, split), names);
  return trials.filter(({ id }) => !looks?.leavesOut(id.arm, id.task));
}

export function trialsOf(
  finder: TrialFinder,
  plan: Plan,
  tasks: readonly string[],
  names?: readonly string[],
): PlannedTrial[] {
  const chosen = finder.arms.filter(({ name }) => names?.includes(name) ?? true);
  const arms = chosen.map((arm) => ({ name: arm.name, series: finder.ofArm(arm) }));
  return slotsOf(tasks, plan.repeats).flatMap(({ task, repeat }) =>
    shuffled(plan, arms, ({ name }) => `${task}:${repeat}:${name}`).map(({ name, series: [first, reruns] }) =>
      withRerun(name, first.trial(task, repeat), () => reruns?.trial(task, repeat)),
    ),
  );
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

function withRerun(armName: string, trial: PlannedTrial, rerun: () => PlannedTrial | undefined): PlannedTrial {
  return {
    ...trial,
    armName,
    next(result) {
      const regrade = trial.next?.(result);
      if (regrade) return withRerun(armName, regrade, rerun);
      const again = overflowed(result.exit_reason) ? rerun() : undefined;
      return again && withRerun(armName, again, () => undefined);
    },
  };
}

/** Sorts `work`, and all that its results call for, into what has a result and what has none. */
export function splitByResult(store: Finished, work: PlannedTrial[]): { results: Result[]; pending: PlannedTrial[] } {
  const [results, pending]: [Result[], PlannedTrial[]] = [[], []];
  for (let item of work as (PlannedTrial | undefined)[]) {
    while (item) {
      const result = store.results.get(trialPath(item.id));
      if (result) results.push(result);
      else pending.push(item);
      item = result && item.next?.(result);
    }
  }
  return { results, pending };
}

export function hashed<Kind extends ConfigFile>(configFile: Kind): { configFile: Kind; config: string } {
  return { configFile, config: configHash(configFile) };
}

export function taskOf(tasks: Map<string, Task>, id: string): Task {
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
