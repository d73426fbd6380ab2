import { configHash, type SuppliedConfigFile } from "../formats/config-file.ts";
import { latest } from "../formats/ledger-entry.ts";
import type { ImportedArm } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import { readLedger } from "../ledger/ledger.ts";
import { recordStop } from "../ledger/run-entries.ts";
import { trialPath } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { ImportedOutcome } from "./outcome-table.ts";

export { importConfigFile } from "./history.ts";

interface Outcomes {
  store: ResultStore;
  arm: ImportedArm;
  configFile: SuppliedConfigFile;
  tasks: Map<string, Task>;
  outcomes: ImportedOutcome[];
}

/** Stores those that are not stored yet. The caller holds the lock, and has recorded the import. */
export function storeOutcomes({ store, arm, configFile, tasks, outcomes }: Outcomes): void {
  const id = { split: arm.split, arm: arm.name, config: configHash(configFile) };
  const head = latest(readLedger(store.experiment)).hash;
  store.saveConfigFile(id, configFile);
  // The last repeat goes first, so that an interrupted import cannot pass for a whole one with fewer repeats.
  for (const { task, repeat, resolved, cost } of outcomes.toSorted((a, b) => b.repeat - a.repeat)) {
    const { repo, difficulty } = tasks.get(task) as Task;
    const result: Result = {
      version: FORMAT_VERSION,
      ...id,
      task,
      repeat,
      repo,
      difficulty,
      exit_reason: null,
      resolved,
      outcome: resolved ? "resolved" : "unresolved",
      flags: [],
      cost,
      code: null,
      measures: null,
    };
    if (!store.results.has(trialPath(result))) store.finish(result, [], head);
  }
  if (arm.split === "formal" && store.last)
    recordStop(store.experiment, { entries: store.entries, head: store.last.hash });
}
