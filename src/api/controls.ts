import type { RunOptions } from "../controller/controller.ts";
import { runControls } from "../controller/controls.ts";
import { isFrozen } from "../formats/ledger-entry.ts";
import { readLedger } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordControls } from "../ledger/run-entries.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { ResultStore } from "../results/result-store.ts";
import { locate, type ProjectOptions } from "./project.ts";
import { onRecord } from "./record.ts";

/** Grades the gold patch and a no-op on every sampled task. Until the freeze, a task that fails is excluded. */
export async function controls(name: string, options: RunOptions & ProjectOptions = {}) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const frozen = isFrozen(readAnchoredLedger(experiment));
  const { plan, tasks } = await planToRun(experiment, "controls");
  const store = new ResultStore(experiment);
  store.correctPrices(plan);
  const round = await runControls({ ...options, store, plan, tasks });
  recordControls(experiment, round);
  const { exclusions: failed, skipped = [] } = round;
  return {
    ...onRecord(experiment, readLedger(experiment)),
    frozen,
    tasks: tasks.size - skipped.length,
    failed,
    skipped,
  };
}
