import { type AmendOptions, amend } from "../api/amend.ts";
import { describeChanges } from "../ledger/difference.ts";
import { AMENDMENT_CLASSES } from "../ledger/history.ts";
import { printRecord } from "./output.ts";

export default async function (name: string, options: AmendOptions): Promise<void> {
  const amended = await amend(name, options);
  const { number, amendment, controlsGap } = amended;
  printRecord(amended, [
    `Recorded amendment ${number}, ${AMENDMENT_CLASSES[amendment.class]}:`,
    describeChanges(amendment.changes, 40) || "  the formal run may go on without controls",
    ...(amendment.class === "post_hoc" ? ["Reports still lead with the registered result."] : []),
  ]);
  if (controlsGap) console.error(`\nSince ${controlsGap}, the formal run first needs: swetrial controls ${name}`);
}
