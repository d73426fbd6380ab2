import { type FreezeOptions, freeze } from "../api/freeze.ts";
import { tasksOf } from "../formats/plan.ts";
import { describeChanges } from "../ledger/difference.ts";
import { printRecord } from "./output.ts";

export default async function (name: string, options: FreezeOptions): Promise<void> {
  const frozen = await freeze(name, options);
  if (frozen.alreadyFrozen) return printRecord(frozen, [`${name} is already frozen, and has not changed.`]);
  const { plan, withoutControls, changes } = frozen;
  const tasks = tasksOf(plan, "formal").length;
  printRecord(frozen, [
    `Froze ${name}${withoutControls ? " without controls" : ""}: ${tasks} formal tasks ` +
      `(${plan.sample.formal.length - tasks} excluded) in ${plan.arms.map((arm) => arm.name).join(", ")}.`,
    ...(changes.length > 0 ? ["Changed since the last entry:", describeChanges(changes)] : []),
  ]);
  console.error(`\nCommit or publish the ledger's head, and then: swetrial run ${name} --split formal`);
}
