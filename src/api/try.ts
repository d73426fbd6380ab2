import type { RunOptions } from "../controller/controller.ts";
import { runTrials } from "../controller/controller.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { planToTry } from "../ledger/plan-to-try.ts";
import { recordTried } from "../ledger/tried.ts";
import { trialFile } from "../results/folders.ts";
import { splitByResult, trialsOf } from "../results/planned-trials.ts";
import { ResultStore } from "../results/result-store.ts";
import { TrialFinder } from "../results/trial-finder.ts";
import { withCorrectedBudget } from "./budget.ts";
import { chosenArms, withMatrices } from "./chosen-arms.ts";
import type { ProjectOptions } from "./project.ts";
import { locate } from "./project.ts";

export interface TryOptions extends ProjectOptions, RunOptions {
  /** Only these arms. */
  arms?: string[];
}

/**
 * Runs some tasks once in each arm, with no need to register. Their spend counts against the budget, and they are kept
 * out of any later formal draw. `earlier` marks a result that the same configuration had already paid for.
 */
export async function tryTasks(name: string, ids: readonly string[], options: TryOptions = {}) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const { plan, tasks } = await planToTry(experiment, ids);
  const arms = chosenArms(plan, withMatrices(experiment, options.arms));
  const store = new ResultStore(experiment);
  const finder = new TrialFinder(store, plan, "try");
  const trialsIn = (names: string[]) => trialsOf(finder, { ...plan, repeats: 1 }, [...tasks.keys()], names);
  const work = trialsIn(arms.map((arm) => arm.name));
  const before = splitByResult(store, work);
  if (before.pending.length > 0) {
    options.signal?.throwIfAborted();
    recordTried(experiment, [...tasks.keys()]);
    await runTrials({
      ...options,
      store,
      plan: withCorrectedBudget(store, plan, options),
      tasks,
      work,
      keepPins: () => {},
    });
  }
  return arms.flatMap(({ name: arm }) =>
    splitByResult(store, trialsIn([arm])).results.map((result) => ({
      arm,
      result,
      folder: trialFile(experiment, result),
      earlier: before.results.includes(result),
    })),
  );
}
