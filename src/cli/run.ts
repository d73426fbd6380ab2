import { dryRun, run } from "../api/run.ts";
import type { RunOptions } from "../controller/controller.ts";
import type { Split } from "../formats/plan.ts";
import { inWords } from "../ledger/design-words.ts";
import { titleOf } from "../results/planned-trials.ts";
import { counted, dollars } from "../text/figures.ts";
import { describeSpend } from "../text/spend.ts";
import { withProgress } from "./progress-line.ts";

interface Flags extends RunOptions {
  split: Split;
  arm?: string[];
  dryRun?: boolean;
}

export default async function (name: string, { arm: arms, ...options }: Flags): Promise<void> {
  const { split } = options;
  if (options.dryRun) return printForecast(await dryRun(name, { split, arms }), split);
  const { results, looks } = await withProgress((watching) => run(name, { ...options, arms, ...watching }));
  console.log(`Done: ${counted(results.length, `${split} trial`)}.`);
  for (const { number, tasks, stopped } of looks.filter(({ stopped }) => stopped.length > 0)) {
    console.log(`Look ${number} stopped ${inWords(stopped)} after ${counted(tasks, "task")}.`);
  }
  console.error(`See the results with: swetrial report ${name} --split ${split}`);
}

async function printForecast({ plan, pending, forecasts, spend }: Awaited<ReturnType<typeof dryRun>>, split: Split) {
  const { savingsStatement } = await import("./expectations.ts");
  const unlessStopped = split === "formal" && plan.looks && pending.length > 0 ? " if no look stops an arm" : "";
  console.log(`${counted(pending.length, `${split} trial`)} would run${unlessStopped}.`);
  for (const trial of pending) console.log(`  ${titleOf(trial)}${trial.gradingOnly ? ", grading only" : ""}`);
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
  console.log(
    `Projected cost: ${total}${total === "unknown" ? "" : unlessStopped}. So far: ${describeSpend(spend)}, with ${budget}.`,
  );
  if (split === "formal" && pending.length > 0) for (const line of savingsStatement(plan)) console.log(line);
}
