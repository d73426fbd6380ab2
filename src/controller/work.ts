import { type Arm, type Plan, type Split, tasksOf } from "../plan/plan.ts";
import { agentSetup, configHash, overflowed, rerunSetup, type Setup } from "../plan/setup.ts";
import { sha256 } from "../protocol/hash.ts";
import type { Task } from "../protocol/task.ts";
import { trialPath } from "../results/folders.ts";
import type { Result, TrialId } from "../results/result.ts";
import type { Store } from "../results/store.ts";

/** A trial that is to have a result. */
export interface Work {
  id: TrialId;
  setup: Setup;
  /** A patch to grade, where no agent of ours makes one. */
  patch?: string;
  /** The trial, if any, that this one's result calls for. */
  next?(result: Result): Work | undefined;
}

/** A split's trials, task by task with the arms shuffled, so that drift or a spent budget hits all arms alike. */
export function plannedWork(plan: Plan, split: Split, arms: Arm[]): Work[] {
  const setups = arms.map((arm) => {
    const [first, rerun] = [agentSetup(plan, split, arm.config), rerunSetup(plan, split, arm)];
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
      shuffled(setups, ({ arm }) => `${task}:${repeat}:${arm}`).map(({ arm, first, rerun }) => {
        const under = ({ setup, config }: typeof first): Work => ({ id: { split, arm, config, task, repeat }, setup });
        return {
          ...under(first),
          next: (result) => (rerun && overflowed(result.exit_reason) ? under(rerun) : undefined),
        };
      }),
    ),
  );
}

/** Sorts `work`, and all that its results call for, into what has a result and what has none. */
export function takeStock(store: Store, work: Work[]): { results: Result[]; pending: Work[] } {
  const [results, pending]: [Result[], Work[]] = [[], []];
  for (let item of work as (Work | undefined)[]) {
    while (item) {
      const result = store.results.get(trialPath(item.id));
      if (result) results.push(result);
      else pending.push(item);
      item = result && item.next?.(result);
    }
  }
  return { results, pending };
}

export function hashed<Kind extends Setup>(setup: Kind): { setup: Kind; config: string } {
  return { setup, config: configHash(setup) };
}

export function taskOf(tasks: Map<string, Task>, id: string): Task {
  const task = tasks.get(id);
  if (!task) throw new Error(`The dataset has no task ${id}.`);
  return task;
}

export function titleOf({ arm, task, repeat }: TrialId): string {
  return `${arm} ${task}${repeat > 1 ? ` (${repeat})` : ""}`;
}
