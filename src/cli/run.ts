import { accessTo } from "../../worker/model/access.ts";
import type { Where } from "../controller/conduct.ts";
import { forecast } from "../controller/forecast.ts";
import { describeSpend } from "../controller/progress.ts";
import { wrongPlatform } from "../controller/roster.ts";
import { runSplit } from "../controller/split.ts";
import { plannedWork, takeStock, titleOf } from "../controller/work.ts";
import { planToRun } from "../plan/admit.ts";
import { dollars } from "../plan/dollars.ts";
import { lockExperiment } from "../plan/lock.ts";
import { type Arm, type Plan, type Split, tasksOf } from "../plan/plan.ts";
import { recordStart } from "../plan/record.ts";
import { Refusal } from "../protocol/errors.ts";
import { connectRedis } from "../protocol/redis.ts";
import { counted } from "../report/figures.ts";
import { Store } from "../results/store.ts";
import { readAnchoredLedger } from "../results/verify-anchors.ts";

interface Options extends Where {
  split: Split;
  arm?: string[];
  dryRun?: boolean;
}

export default async function run(name: string, { split, arm, dryRun, ...where }: Options): Promise<void> {
  await using _lock = dryRun ? undefined : await lockExperiment(name);
  const ledger = readAnchoredLedger(name);
  const { plan, tasks } = await planToRun(name, split);
  if (tasksOf(plan, split).length === 0)
    throw new Refusal(`The ${split} split of ${name} has no tasks. See its sample.`);
  const arms = chosenArms(plan, arm);
  const store = new Store(name);
  if (dryRun) return printForecast(store, plan, split, arms);

  if (split === "formal") {
    if (!ledger.some(({ kind }) => kind === "start")) await checkBeforeStart(plan, arms, where);
    recordStart(name);
  }
  const work = plannedWork(plan, split, arms);
  await runSplit(split, { store, plan, tasks, work, ...where });
  console.log(`Done: ${counted(takeStock(store, work).results.length, `${split} trial`)}.`);
  console.error(`See the results with: swetrial report ${name} --split ${split}`);
}

/** Once the start is in the ledger every amendment is post hoc, so a run that cannot work must not get that far. */
async function checkBeforeStart(plan: Plan, arms: Arm[], { redis }: Where): Promise<void> {
  if (redis) return (await connectRedis(redis)).disconnect();
  for (const { config } of arms) accessTo(config.model.provider);
  const { connectDocker, enginePlatform } = await import("../../worker/sandbox/docker.ts");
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

function printForecast(store: Store, plan: Plan, split: Split, arms: Arm[]): void {
  const { pending } = takeStock(store, plannedWork(plan, split, arms));
  console.log(
    [`${counted(pending.length, `${split} trial`)} would run.`, ...pending.map(({ id }) => `  ${titleOf(id)}`)].join(
      "\n",
    ),
  );
  const forecasts = arms.map((arm) => forecast(store, plan, split, arm));
  for (const { arm, pending, tuned, cost } of forecasts.filter(({ pending }) => pending.length > 0)) {
    const projected =
      cost === null
        ? "cost unknown, as no priced tuning trial has this configuration"
        : `about ${dollars(cost)}, projected from ${counted(tuned, "tuning trial")}`;
    console.log(`${arm.name}: ${counted(pending.length, "trial")}, ${projected}.`);
  }
  const known = forecasts.flatMap(({ cost }) => cost ?? []);
  const total = known.length === forecasts.length ? dollars(known.reduce((sum, cost) => sum + cost, 0)) : "unknown";
  const budget = plan.budget === null ? "no budget" : `a budget of ${dollars(plan.budget)}`;
  console.log(`Projected cost: ${total}. So far: ${describeSpend(store.spend())}, with ${budget}.`);
}
