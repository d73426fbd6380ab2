import { accessTo } from "../../worker/model/access.ts";
import type { RunOptions } from "../controller/controller.ts";
import { forecast } from "../controller/forecast.ts";
import { wrongPlatform } from "../controller/roster.ts";
import { runSplit } from "../controller/split.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hasStarted } from "../formats/ledger-entry.ts";
import type { Look } from "../formats/look.ts";
import { type Arm, type Plan, Split, tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import { readLedger } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { Looks } from "../ledger/looks.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordStart } from "../ledger/run-entries.ts";
import { connectRedis } from "../queue/redis.ts";
import { anchorResults, readAnchoredLedger } from "../results/anchors.ts";
import { asNamed, plannedTrials, regradedImports, splitByResult } from "../results/planned-trials.ts";
import { ResultStore } from "../results/result-store.ts";
import { chosenArms, withMatrices } from "./chosen-arms.ts";
import { checkChoice } from "./options.ts";
import { locate, type ProjectOptions } from "./project.ts";

export interface SplitOptions extends ProjectOptions {
  split: Split;
  /** Only these arms. */
  arms?: string[];
}

export interface SplitOutcome {
  results: Result[];
  /** The planned looks that have been taken, in this run or an earlier one. */
  looks: Look[];
}

/** Runs or resumes a split until every trial has a result or a look has stopped its arm, or throws and says what is left. */
export async function run(name: string, options: SplitOptions & RunOptions): Promise<SplitOutcome> {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const { split } = options;
  const { ledger, plan, tasks, arms, store, work, workOf } = await openSplit(experiment, options);
  const hasPending = splitByResult(store, work).pending.length > 0;
  if (split === "formal" && hasPending) {
    if (!hasStarted(ledger)) await checkBeforeStart(plan, arms, options);
    options.signal?.throwIfAborted();
    recordStart(experiment, plan.fingerprint);
  }
  // Planned anew, since `work` also leads through the gradings that a trial needed only on its way to the plan's.
  const results = () => splitByResult(store, hasPending ? workOf(plan) : work).results;
  const toRun = { ...options, store, plan, tasks, work };
  if (split === "formal" && plan.looks) {
    const { runInStages } = await import("../controller/stages.ts");
    await runInStages(toRun);
    return { results: results(), looks: Looks.of(readLedger(experiment))?.taken ?? [] };
  }
  if (hasPending) {
    await runSplit(split, toRun);
  } else if (split === "formal") {
    // A run may have been killed after its last trial, before it could say so in the ledger.
    anchorResults(store);
  }
  return { results: results(), looks: [] };
}

/** What `run` would do, with its cost projected from tuning. Writes nothing. */
export async function dryRun(name: string, options: SplitOptions) {
  const { plan, arms, store, work } = await openSplit(locate(name, options), options);
  return {
    plan,
    pending: splitByResult(store, work).pending.map((trial) => ({
      ...asNamed(trial),
      gradingOnly: trial.opening !== undefined,
    })),
    forecasts: arms.map((arm) => forecast(store, plan, options.split, arm)),
    spend: store.spend(),
  };
}

async function openSplit(experiment: Experiment, { split, arms: chosen }: SplitOptions) {
  checkChoice("split", split, Split.options);
  const arms = withMatrices(experiment, chosen);
  const ledger = readAnchoredLedger(experiment);
  const store = new ResultStore(experiment);
  const workOf = (plan: Plan) => [
    ...plannedTrials(store, plan, split, arms),
    ...(arms ? [] : regradedImports(store, ledger, plan, split)),
  ];
  const isFinished = (frozen: Plan) => splitByResult(store, workOf(frozen)).pending.length === 0;
  const { plan, tasks } = await planToRun(experiment, split, isFinished);
  if (tasksOf(plan, split).length === 0) {
    throw new Refusal(`The ${split} split of ${experiment} has no tasks. See its sample.`);
  }
  store.correctPrices(plan);
  return { ledger, plan, tasks, arms: chosenArms(plan, arms), store, work: workOf(plan), workOf };
}

/** Once the start is in the ledger every amendment is post hoc, so a run that cannot work must not get that far. */
async function checkBeforeStart(plan: Plan, arms: Arm[], { redis }: RunOptions): Promise<void> {
  if (arms.some(({ config, on_overflow }) => config.context.source ?? on_overflow?.source)) {
    await (await import("../../worker/agents/builtin/rehearsal.ts")).rehearseStrategies(arms);
  }
  if (redis) return (await connectRedis(redis)).disconnect();
  for (const { config } of arms) accessTo(config.model.provider);
  const { connectDocker, enginePlatform } = await import("../../worker/docker/docker.ts");
  const platform = await enginePlatform(connectDocker());
  if (platform !== plan.platform)
    throw new Refusal(`This machine cannot run the plan: ${wrongPlatform(platform, plan)}`);
}
