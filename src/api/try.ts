import { setTimeout as sleep } from "node:timers/promises";
import { type RunOptions, runTrials } from "../controller/controller.ts";
import type { RunEvent } from "../controller/run-events.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { planToTry } from "../ledger/plan-to-try.ts";
import { recordTried } from "../ledger/tried.ts";
import { trialFile, trialPath } from "../results/folders.ts";
import { splitByResult, trialsOf } from "../results/planned-trials.ts";
import { ResultStore } from "../results/result-store.ts";
import { TrialFinder } from "../results/trial-finder.ts";
import type { TrialStory } from "../viewer/data/trial.ts";
import { chosenArms, withMatrices } from "./chosen-arms.ts";
import { locate, type ProjectOptions } from "./project.ts";
import { outsideNotices } from "./record.ts";
import { followTrial, POLL_MS } from "./show.ts";

export interface TryOptions extends ProjectOptions, RunOptions {
  /** Only these arms. */
  arms?: string[];
  /** Gets a trial's story so far whenever it has grown. The trials run together, but are told one after another. */
  onStory?(story: TrialStory): void;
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
  store.correctPrices(plan);
  const finder = new TrialFinder(store, plan, "try");
  const trialsIn = (names: string[]) => trialsOf(finder, { ...plan, repeats: 1 }, [...tasks.keys()], names);
  const work = trialsIn(arms.map((arm) => arm.name));
  const before = splitByResult(store, work);
  if (before.pending.length > 0) {
    for (const text of outsideNotices(experiment, plan.dataset.source)) options.onEvent?.({ type: "note", text });
    options.signal?.throwIfAborted();
    recordTried(experiment, [...tasks.keys()]);
    const run = { ...options, store, plan, tasks, work, keepPins() {} };
    await (options.onStory ? runAndTell(run, options.onStory) : runTrials(run));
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

/** Runs the trials, and tells them in the order in which they began. */
async function runAndTell(run: Parameters<typeof runTrials>[0], onStory: (story: TrialStory) => void): Promise<void> {
  const begun = new Map<string, TrialId>();
  function onEvent(event: RunEvent): void {
    if (event.type === "journal") begun.set(trialPath(event.trial), event.trial);
    run.onEvent?.(event);
  }
  let isRunning = true;
  const running = runTrials({ ...run, onEvent }).finally(() => {
    isRunning = false;
  });

  const wait = async () => isRunning && (await sleep(POLL_MS, true));
  async function tell(): Promise<void> {
    for (let told = 0; told < begun.size || (await wait()); ) {
      const id = [...begun.values()][told];
      if (!id) continue;
      await followTrial(run.store.experiment, { id }, onStory, wait);
      told += 1;
    }
  }
  // Both must end before the lock is given up, even if one of them fails.
  const endings = await Promise.allSettled([running, tell()]);
  for (const ending of endings) if (ending.status === "rejected") throw ending.reason;
}
