import { type SuppliedConfigFile, suppliedConfigFile } from "../formats/config-file.ts";
import { type Entry, latest } from "../formats/ledger-entry.ts";
import type { ImportedArm } from "../formats/plan.ts";

/** An imported arm stays under the plan that first recorded it, whatever is amended later. Its first file identifies it. */
export function importConfigFile(ledger: readonly Entry[], arm: ImportedArm): SuppliedConfigFile {
  const isArm = ({ name, split, sha256 }: ImportedArm) =>
    name === arm.name && split === arm.split && sha256 === arm.sha256;
  const first = ledger.find(({ plan }) => plan.imports.some(isArm)) ?? latest(ledger);
  return suppliedConfigFile(first.plan, arm.kind, arm.sha256);
}

/** The names that comparisons may use beside the experiment file's own arms. */
export function importedNames(ledger: readonly Entry[]): string[] {
  return [...new Set(ledger.at(-1)?.plan.imports.map(({ name }) => name))];
}
