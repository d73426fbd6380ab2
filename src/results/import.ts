import { type Entry, latest } from "../plan/entry.ts";
import { readLedger } from "../plan/ledger.ts";
import type { ImportedArm } from "../plan/plan.ts";
import { recordStop } from "../plan/record.ts";
import { configHash, type GivenSetup, givenSetup } from "../plan/setup.ts";
import { hashValue } from "../protocol/hash.ts";
import type { Task } from "../protocol/task.ts";
import { trialPath } from "./folders.ts";
import type { ImportedOutcome } from "./import-outcomes.ts";
import type { Result } from "./result.ts";
import type { Store } from "./store.ts";

/** An imported arm stays under the plan that first recorded it, whatever is amended later. */
export function importSetup(ledger: readonly Entry[], arm: ImportedArm): GivenSetup {
  const records = ({ plan }: Entry) => plan.imports.some((one) => hashValue(one) === hashValue(arm));
  return givenSetup((ledger.find(records) ?? latest(ledger)).plan, arm.kind, arm.sha256);
}

interface Outcomes {
  store: Store;
  arm: ImportedArm;
  setup: GivenSetup;
  tasks: Map<string, Task>;
  outcomes: ImportedOutcome[];
}

/** Stores those that are not stored yet. The caller holds the lock, and has recorded the import. */
export function storeOutcomes({ store, arm, setup, tasks, outcomes }: Outcomes): void {
  const id = { split: arm.split, arm: arm.name, config: configHash(setup) };
  const head = latest(readLedger(store.name)).hash;
  store.saveSetup(id, setup);
  // The last repeat goes first, so that an interrupted import cannot pass for a whole one with fewer repeats.
  for (const { task, repeat, resolved, cost } of outcomes.toSorted((a, b) => b.repeat - a.repeat)) {
    const { repo, difficulty } = tasks.get(task) as Task;
    const result: Result = {
      version: 1,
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
  if (arm.split === "formal" && store.last) recordStop(store.name, { entries: store.entries, head: store.last.hash });
}
