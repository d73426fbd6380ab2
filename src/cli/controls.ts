import type { Where } from "../controller/conduct.ts";
import { runControls } from "../controller/controls.ts";
import { planToRun } from "../plan/admit.ts";
import { isFrozen, readLedger } from "../plan/ledger.ts";
import { lockExperiment } from "../plan/lock.ts";
import { recordControls } from "../plan/record.ts";
import { Store } from "../results/store.ts";
import { readAnchoredLedger } from "../results/verify-anchors.ts";
import { printRecord } from "./print-record.ts";

export default async function controls(name: string, where: Where): Promise<void> {
  await using _lock = await lockExperiment(name);
  const frozen = isFrozen(readAnchoredLedger(name));
  const { plan, tasks } = await planToRun(name, "controls");
  const round = await runControls({ store: new Store(name), plan, tasks, ...where });
  recordControls(name, round);
  const failed = new Set(round.exclusions.map(({ task }) => task));
  const fate = frozen
    ? "Failed; as the plan is frozen, only `swetrial amend` excludes them:"
    : "Excluded for all arms:";
  printRecord(name, readLedger(name), [
    `${tasks.size - failed.size} of ${tasks.size} tasks passed their controls.`,
    ...(failed.size > 0 ? [fate, ...round.exclusions.map(({ task, reason }) => `  ${task}: ${reason}`)] : []),
  ]);
  if (!frozen)
    console.error(`\nNext, tune with \`swetrial run ${name} --split tuning\`, or \`swetrial freeze ${name}\`.`);
}
