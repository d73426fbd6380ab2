import { latest } from "../formats/ledger-entry.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import { readLedger } from "../ledger/ledger.ts";
import { recordStop } from "../ledger/run-entries.ts";
import type { ImportedOutcome } from "../readers/imported.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { StoredImport } from "./planned-import.ts";

/** Stores those that are not stored yet. The caller holds the lock, and has recorded the import. */
export function storeOutcomes(
  store: ResultStore,
  into: StoredImport,
  tasks: Map<string, Task>,
  outcomes: ImportedOutcome[],
): void {
  const head = latest(readLedger(store.experiment)).hash;
  for (const outcome of outcomes.filter((one) => !into.has(one))) {
    const { resolved, cost, steps } = outcome;
    const { repo, difficulty } = tasks.get(outcome.task) as Task;
    const result: Result = {
      version: FORMAT_VERSION,
      ...into.idOf(outcome),
      repo,
      difficulty,
      exit_reason: null,
      resolved,
      outcome: resolved ? "resolved" : "unresolved",
      flags: [],
      cost,
      code: null,
      steps,
      measures: null,
    };
    store.saveConfigFile(result, into.configFile);
    store.finish(result, [], head);
  }
  if (into.arm.split === "formal" && store.last) {
    recordStop(store.experiment, { entries: store.entries, head: store.last.hash });
  }
}
