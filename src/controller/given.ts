import type { ImportedArm, Plan } from "../plan/plan.ts";
import { givenSetup } from "../plan/setup.ts";
import type { Task } from "../protocol/task.ts";
import type { Store } from "../results/store.ts";
import type { Where } from "./conduct.ts";
import { runSplit } from "./split.ts";
import { hashed } from "./work.ts";

export interface Predictions {
  store: Store;
  plan: Plan;
  tasks: Map<string, Task>;
  arm: ImportedArm;
  /** By task id. */
  patches: Map<string, string>;
}

/** Grades another agent's patches as an arm's trials, or throws and says what is left. The caller holds the lock. */
export async function gradePatches({ arm, patches, ...run }: Predictions, where: Where): Promise<void> {
  const { setup, config } = hashed(givenSetup(run.plan, "predictions", arm.sha256));
  const { split, name } = arm;
  const work = [...patches].map(([task, patch]) => ({
    id: { split, arm: name, config, task, repeat: 1 },
    setup,
    patch,
  }));
  await runSplit(split, { ...run, ...where, work });
}
