import { configHash, type SuppliedConfigFile } from "../formats/config-file.ts";
import type { ImportedArm, Plan } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { RunOptions } from "./controller.ts";
import { suppliedPatch } from "./planned-trials.ts";
import { runSplit } from "./split.ts";

export interface Predictions {
  store: ResultStore;
  plan: Plan;
  tasks: Map<string, Task>;
  arm: ImportedArm;
  configFile: SuppliedConfigFile;
  /** By task id. */
  patches: Map<string, string>;
}

/** Grades another agent's patches as an arm's trials, or throws and says what is left. The caller holds the lock. */
export async function gradePatches(
  { arm, configFile, patches, ...run }: Predictions,
  options: RunOptions,
): Promise<void> {
  const config = configHash(configFile);
  const { split, name } = arm;
  const work = [...patches].map(([task, patch]) => ({
    id: { split, arm: name, config, task, repeat: 1 },
    configFile,
    opening: suppliedPatch(patch),
  }));
  await runSplit(split, { ...run, ...options, work });
}
