import { freeze } from "../plan/decide.ts";
import { describeChanges, difference } from "../plan/difference.ts";
import { latest } from "../plan/ledger.ts";
import { lockExperiment } from "../plan/lock.ts";
import { tasksOf } from "../plan/plan.ts";
import { readAnchoredLedger } from "../results/verify-anchors.ts";
import { printRecord } from "./print-record.ts";

export default async function (name: string, options: { withoutControls?: boolean }): Promise<void> {
  await using _lock = await lockExperiment(name);
  const before = readAnchoredLedger(name);
  const ledger = await freeze(name, before, options.withoutControls);
  if (ledger === before) return printRecord(name, ledger, [`${name} is already frozen, and has not changed.`]);

  const { plan, without_controls } = latest(ledger);
  const tasks = tasksOf(plan, "formal").length;
  const changes = difference(latest(before).plan, plan);
  printRecord(name, ledger, [
    `Froze ${name}${without_controls ? " without controls" : ""}: ${tasks} formal tasks ` +
      `(${plan.sample.formal.length - tasks} excluded) in ${plan.arms.map((arm) => arm.name).join(", ")}.`,
    ...(changes.length > 0 ? ["Changed since the last entry:", describeChanges(changes)] : []),
  ]);
  console.error(`\nCommit or publish the ledger's head, and then: swetrial run ${name} --split formal`);
}
