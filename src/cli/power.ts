import { powerOf } from "../analysis/power.ts";
import type { Plan } from "../formats/plan.ts";
import { tasksOf } from "../formats/plan.ts";
import { savingsStatement } from "./savings.ts";

export function powerStatement(plan: Plan): string[] {
  const { tasks, assumptions, interval, width, detectable, margins } = powerOf(
    tasksOf(plan, "formal").length,
    plan.comparisons,
  );
  const points = (fraction: number) => (fraction * 100).toFixed(1);
  const percent = (fraction: number) => `${Math.round(fraction * 100)}%`;
  const likely = `${percent(assumptions.power)} power`;
  const before = [plan.sample.outcomes && "strata", plan.looks && "looks"].filter(Boolean);
  return [
    `What ${tasks} formal tasks can show${before.length > 0 ? `, before ${before.join(" and ")}` : ""}:`,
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
    ...savingsStatement(plan),
  ];
}
