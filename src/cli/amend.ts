import { controlsGap, controlsWaived } from "../plan/controls.ts";
import { type AmendOptions, amend } from "../plan/decide.ts";
import { describeChanges } from "../plan/difference.ts";
import { AMENDMENT_CLASSES, type Amendment, amendments } from "../plan/history.ts";
import { isFrozen, latest } from "../plan/ledger.ts";
import { lockExperiment } from "../plan/lock.ts";
import { readAnchoredLedger } from "../results/verify-anchors.ts";
import { printRecord } from "./print-record.ts";

export default async function (name: string, options: AmendOptions): Promise<void> {
  await using _lock = await lockExperiment(name);
  const ledger = await amend(name, readAnchoredLedger(name), options);
  const all = amendments(ledger);
  const amendment = all.at(-1) as Amendment;
  printRecord(name, ledger, [
    `Recorded amendment ${all.length}, ${AMENDMENT_CLASSES[amendment.class]}:`,
    describeChanges(amendment.changes, 40) || "  the formal run may go on without controls",
    ...(amendment.class === "post_hoc" ? ["Reports still lead with the registered result."] : []),
  ]);
  const gap = isFrozen(ledger) && !controlsWaived(ledger) && controlsGap(ledger, latest(ledger).plan);
  if (gap) console.error(`\nSince ${gap}, the formal run first needs: swetrial controls ${name}`);
}
