import { accessTo } from "../../worker/model/access.ts";
import type { RunOptions } from "../controller/controller.ts";
import { forecast } from "../controller/forecast.ts";
import { wrongPlatform } from "../controller/roster.ts";
import { runSplit } from "../controller/split.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hasStarted } from "../formats/ledger-entry.ts";
import type { Arm, Plan, Split } from "../formats/plan.ts";
import { tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordStart } from "../ledger/run-entries.ts";
import { connectRedis } from "../queue/redis.ts";
import { anchorResults, readAnchoredLedger } from "../results/anchors.ts";
import { plannedTrials, regradedImports, splitByResult } from "../results/planned-trials.ts";
import { ResultStore } from "../results/result-store.ts";
import { unrecordedSpend } from "../results/unrecorded-spend.ts";
import { dollars } from "../text/figures.ts";
import type { ProjectOptions } from "./project.ts";
import { locate } from "./project.ts";

export interface SplitOptions extends ProjectOptions {
  split: Split;
  /** Only these arms. */
  arms?: string[];
}

/** Runs or resumes a split until every trial has a result, or throws and says what is left. */
export async function run(name: string, options: SplitOptions & RunOptions): Promise<{ results: Result[] }> {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const { split } = options;
  const { ledger, plan, tasks, arms, store, work } = await openSplit(experiment, options);
  if (splitByResult(store, work).pending.length > 0) {
    if (split === "formal") {
      if (!hasStarted(ledger)) await checkBeforeStart(plan, arms, options);
      recordStart(experiment, plan.fingerprint);
    }
    await runSplit(split, { ...options, store, plan: withCorrectedBudget(store, plan, options), tasks, work });
  } else if (split === "formal") {
    // A run may have been killed after its last trial, before it could say so in the ledger.
    anchorResults(store);
  }
  return { results: splitByResult(store, work).results };
}

/** What `run` would do, with its cost projected from tuning. Writes nothing. */
export async function dryRun(name: string, options: SplitOptions) {
  const { plan, arms, store, work } = await openSplit(locate(name, options), options);
  return {
    plan,
    pending: splitByResult(store, work).pending.map(({ id, opening }) => ({
      ...id,
      gradingOnly: opening !== undefined,
    })),
    forecasts: arms.map((arm) => forecast(store, plan, options.split, arm)),
    spend: store.spend(),
  };
}

async function openSplit(experiment: Experiment, { split, arms }: SplitOptions) {
  const ledger = readAnchoredLedger(experiment);
  const store = new ResultStore(experiment);
  const workOf = (plan: Plan) => [
    ...plannedTrials(store, plan, split, arms),
    ...(arms ? [] : regradedImports(store, ledger, plan, split)),
  ];
  const { plan, tasks } = await planToRun(
    experiment,
    split,
    (frozen) => splitByResult(store, workOf(frozen)).pending.length === 0,
  );
  if (tasksOf(plan, split).length === 0) {
    throw new Refusal(`The ${split} split of ${experiment} has no tasks. See its sample.`);
  }
  return { ledger, plan, tasks, arms: chosenArms(plan, arms), store, work: workOf(plan) };
}

/** Where a price has been corrected upwards, the budget has less left than the journals say. */
function withCorrectedBudget(store: ResultStore, plan: Plan, { onEvent }: RunOptions): Plan {
  const unrecorded = plan.budget === null ? 0 : unrecordedSpend(store, plan);
  if (plan.budget === null || unrecorded < 1e-9) return plan;
  const budget = Math.max(0, Number((plan.budget - unrecorded).toFixed(6)));
  const text = `At today's prices, earlier trials cost ${dollars(unrecorded)} more than was recorded, which leaves a budget of ${dollars(budget)}.`;
  onEvent?.({ type: "note", text });
  return { ...plan, budget };
}

/** Once the start is in the ledger every amendment is post hoc, so a run that cannot work must not get that far. */
async function checkBeforeStart(plan: Plan, arms: Arm[], { redis }: RunOptions): Promise<void> {
  if (redis) return (await connectRedis(redis)).disconnect();
  for (const { config } of arms) accessTo(config.model.provider);
  const { connectDocker, enginePlatform } = await import("../../worker/docker/docker.ts");
  const platform = await enginePlatform(connectDocker());
  if (platform !== plan.platform)
    throw new Refusal(`This machine cannot run the plan: ${wrongPlatform(platform, plan)}`);
}

function chosenArms(plan: Plan, chosen: string[] | undefined): Arm[] {
  const names = plan.arms.map((arm) => arm.name);
  const unknown = chosen?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Refusal(`There is no arm ${unknown}. The arms are ${names.join(", ")}.`);
  return plan.arms.filter((arm) => chosen?.includes(arm.name) ?? true);
}
