import type { ImportedArm, Plan } from "../plan/plan.ts";
import { configHash, type GivenSetup } from "../plan/setup.ts";
import type { Task } from "../protocol/task.ts";
import type { Store } from "../results/store.ts";
import type { Where } from "./conduct.ts";
import { runSplit } from "./split.ts";

export interface Predictions {
  store: Store;
  plan: Plan;
  tasks: Map<string, Task>;
  arm: ImportedArm;
  setup: GivenSetup;
  /** By task id. */
  patches: Map<string, string>;
}

/** Grades another agent's patches as an arm's trials, or throws and says what is left. The caller holds the lock. */
export async function gradePatches({ arm, setup, patches, ...run }: Predictions, where: Where): Promise<void> {
  const config = configHash(setup);
  const { split, name } = arm;
  const work = [...patches].map(([task, patch]) => ({
    id: { split, arm: name, config, task, repeat: 1 },
    setup,
    patch,
  }));
  await runSplit(split, { ...run, ...where, work });
}
