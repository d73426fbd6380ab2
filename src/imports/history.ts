import { type SuppliedConfigFile, suppliedConfigFile } from "../formats/config-file.ts";
import type { ImportRecord } from "../formats/import-record.ts";
import { type Entry, latest } from "../formats/ledger-entry.ts";
import type { ImportedArm } from "../formats/plan.ts";
import { upToStart } from "../ledger/history.ts";

/** The arm as an entry has it. Its first file identifies it, however many are added later. */
function armIn({ plan }: Entry, arm: ImportedArm): (ImportedArm & { files?: ImportRecord[] }) | undefined {
  return plan.imports.find(
    ({ name, split, sha256 }) => name === arm.name && split === arm.split && sha256 === arm.sha256,
  );
}

/** An imported arm stays under the plan that first recorded it, whatever is amended later. */
export function importConfigFile(ledger: readonly Entry[], arm: ImportedArm): SuppliedConfigFile {
  const first = ledger.find((entry) => armIn(entry, arm)) ?? latest(ledger);
  return suppliedConfigFile(first.plan, arm.kind, arm.sha256);
}

/** Every file of an imported arm, and whether it came after the formal run had started. */
export function importFiles(ledger: readonly Entry[], arm: ImportedArm) {
  const filesIn = (entries: readonly Entry[]) => armIn(latest(entries), arm)?.files ?? [];
  const before = filesIn(upToStart(ledger)).length;
  return filesIn(ledger).map((file, index) => ({ ...file, after_start: arm.split === "formal" && index >= before }));
}
