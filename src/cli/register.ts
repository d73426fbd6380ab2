import { existsSync, readdirSync } from "node:fs";
import { powerOf } from "../analysis/power.ts";
import { register } from "../plan/decide.ts";
import { latest, planFile, readEntries } from "../plan/ledger.ts";
import { lockExperiment } from "../plan/lock.ts";
import { type Plan, tasksOf } from "../plan/plan.ts";
import { Refusal } from "../protocol/errors.ts";
import { resultsFolder } from "../results/folders.ts";
import { printRecord } from "./print-record.ts";

export default async function (name: string): Promise<void> {
  await using _lock = await lockExperiment(name);
  const before = readEntries(name);
  const results = resultsFolder(name);
  if (before.length === 0 && existsSync(results) && readdirSync(results).length > 0) {
    throw new Refusal(
      `${results} holds results, but their ledger is gone, and a new one would date the plan after the data.\n` +
        `Restore ${planFile(name, "ledger.jsonl")}, or register under another name.`,
    );
  }
  const ledger = await register(name, before);
  const { plan } = latest(ledger);
  const { formal, tuning, seed } = plan.sample;
  printRecord(name, ledger, [
    `${before.length > 0 ? "Already registered" : "Registered"} ${name}: ${formal.length} formal and ` +
      `${tuning.length} tuning tasks of the ${plan.dataset.tasks} in ${plan.dataset.source}, with seed ${seed}.`,
    ...sharedPrices(plan),
    "",
    ...powerStatement(plan),
  ]);
  if (before.length === 0) console.error(`\nNext, prove the tasks: swetrial controls ${name}`);
}

/** An arm that names another model inherits the prices, which is easily overlooked. */
function sharedPrices({ arms }: Plan): string[] {
  const priced = arms.map(({ config }) => config.model).filter(({ prices }) => prices);
  const models = new Set(priced.map(({ name }) => name));
  const tables = new Set(priced.map(({ prices }) => JSON.stringify(prices)));
  return tables.size < models.size
    ? ["Different models have the same prices here. Check each arm's model.prices."]
    : [];
}

function powerStatement(plan: Plan): string[] {
  const { tasks, assumptions, interval, width, detectable, margins } = powerOf(
    tasksOf(plan, "formal").length,
    plan.comparisons,
  );
  const points = (fraction: number) => (fraction * 100).toFixed(1);
  const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;
  const likely = `${percent(assumptions.power)} power`;
  return [
    `What ${tasks} formal tasks can show:`,
    `  A rate of ${percent(assumptions.rate)} has the 95% interval ${interval.map(points).join("–")}%, ` +
      `${points(width)} points wide.`,
    detectable === null
      ? `  No paired difference, however large, is detected with ${likely}.`
      : `  The smallest paired difference that is detected with ${likely} is ${points(detectable)} points.`,
    ...margins.map(({ arm, baseline, margin, power, tasks_needed }) => {
      const short = power < assumptions.power ? ` That is too few tasks: ${likely} takes about ${tasks_needed}.` : "";
      return `  ${arm} within ${points(margin)} points of ${baseline}: ${percent(power)} power if they are equal.${short}`;
    }),
    `  This assumes one trial a task, two arms that disagree on ${percent(assumptions.discordance)} of tasks, and`,
    `  a two-sided level of ${assumptions.alpha}, with Holm's correction at its strictest.`,
  ];
}
