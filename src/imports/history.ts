import type { Entry } from "../formats/ledger-entry.ts";
import type { ImportedArm } from "../formats/plan.ts";
import { upToStart } from "../ledger/history.ts";

/** An imported arm as the ledger last had it. The hash of its first file identifies it, even after more were added. */
export function lastRecorded(ledger: readonly Entry[], arm: ImportedArm): ImportedArm | undefined {
  return ledger
    .flatMap(({ plan }) => plan.imports)
    .findLast(({ name, split, sha256 }) => name === arm.name && split === arm.split && sha256 === arm.sha256);
}

/** Every file of an imported arm, and whether it came after the formal run had started. */
export function importFiles(ledger: readonly Entry[], arm: ImportedArm) {
  const filesIn = (entries: readonly Entry[]) => lastRecorded(entries, arm)?.files ?? [];
  const before = filesIn(upToStart(ledger)).length;
  return filesIn(ledger).map((file, index) => ({ ...file, after_start: arm.split === "formal" && index >= before }));
}
