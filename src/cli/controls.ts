import { controls } from "../api/controls.ts";
import type { RunOptions } from "../controller/controller.ts";
import { printRecord } from "./output.ts";
import { withProgress } from "./progress-line.ts";

export default async function (name: string, options: RunOptions): Promise<void> {
  const round = await withProgress((watching) => controls(name, { ...options, ...watching }));
  const { frozen, tasks, failed, skipped } = round;
  const fate = frozen
    ? "Failed; as the plan is frozen, only `swetrial amend` excludes them:"
    : "Excluded for all arms:";
  printRecord(round, [
    `${tasks - new Set(failed.map(({ task }) => task)).size} of ${tasks} tasks passed their controls.`,
    ...(failed.length > 0 ? [fate, ...failed.map(({ task, reason }) => `  ${task}: ${reason}`)] : []),
    ...(skipped.length > 0 ? [`Skipped, as you excluded them: ${skipped.join(", ")}`] : []),
  ]);
  if (!frozen)
    console.error(`\nNext, tune with \`swetrial run ${name} --split tuning\`, or \`swetrial freeze ${name}\`.`);
}
