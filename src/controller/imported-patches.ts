import type { Plan } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import type { StoredImport } from "../imports/planned-import.ts";
import type { ImportedPatch } from "../readers/imported.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import type { RunOptions } from "./controller.ts";
import { runSplit } from "./split.ts";

export interface Predictions {
  store: ResultStore;
  plan: Plan;
  tasks: Map<string, Task>;
  into: StoredImport;
  patches: ImportedPatch[];
}

/** Grades another agent's patches as an arm's trials, or throws and says what is left. The caller holds the lock. */
export async function gradePatches({ into, patches, ...run }: Predictions, options: RunOptions): Promise<void> {
  const work = patches.map(({ patch, cost, steps, ...trial }): PlannedTrial => {
    const reported = cost === null && steps === undefined ? undefined : { cost: cost ?? undefined, steps };
    return {
      id: into.idOf(trial),
      configFile: into.configFile,
      opening: () => [{ type: "exit", reason: null, patch, left_out: [], reported }],
    };
  });
  await runSplit(into.arm.split, { ...options, ...run, work });
}
