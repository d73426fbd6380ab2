import { agentConfigFile, type ConfigFile, configHash, overflowed, rerunConfigFile } from "../formats/config-file.ts";
import { sha256 } from "../formats/hash.ts";
import type { NewEvent } from "../formats/journal.ts";
import { type Arm, type Plan, type Split, tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { trialPath } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";

export type { PlannedTrial };

/** A split's trials, task by task with the arms shuffled, so that drift or a spent budget hits all arms alike. */
export function plannedTrials(plan: Plan, split: Split, arms: Arm[]): PlannedTrial[] {
  const configFiles = arms.map((arm) => {
    const [first, rerun] = [agentConfigFile(plan, split, arm.config), rerunConfigFile(plan, split, arm)];
    return { arm: arm.name, first: hashed(first), rerun: rerun && hashed(rerun) };
  });
  const shuffled = <Item>(items: Item[], name: (item: Item) => string) =>
    items
      .map((item) => ({ item, rank: sha256(`${plan.sample.seed}:order:${name(item)}`) }))
      .sort((a, b) => (a.rank < b.rank ? -1 : 1))
      .map(({ item }) => item);
  const repeats = Array.from({ length: plan.repeats }, (_, index) => index + 1);

  return shuffled(tasksOf(plan, split), String).flatMap((task) =>
    repeats.flatMap((repeat) =>
      shuffled(configFiles, ({ arm }) => `${task}:${repeat}:${arm}`).map(({ arm, first, rerun }) => {
        const under = ({ configFile, config }: typeof first): PlannedTrial => ({
          id: { split, arm, config, task, repeat },
          configFile,
        });
        return {
          ...under(first),
          next: (result) => (rerun && overflowed(result.exit_reason) ? under(rerun) : undefined),
        };
      }),
    ),
  );
}

/** Sorts `work`, and all that its results call for, into what has a result and what has none. */
export function splitByResult(
  store: ResultStore,
  work: PlannedTrial[],
): { results: Result[]; pending: PlannedTrial[] } {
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

export function titleOf({ arm, task, repeat }: TrialId): string {
  return `${arm} ${task}${repeat > 1 ? ` (${repeat})` : ""}`;
}

/** The opening of a trial whose patch no agent of ours makes: a control, or an imported prediction. */
export function suppliedPatch(patch: string): () => NewEvent[] {
  return () => [{ type: "exit", reason: null, patch, left_out: [] }];
}
