import { type ImportRecord, NoVerdict } from "../formats/import-record.ts";
import { counted } from "./figures.ts";
import { someOf } from "./lists.ts";

const NO_VERDICT: Record<NoVerdict, string> = {
  absent: "absent from the run",
  no_patch: "with no patch",
  error: "with an error",
  no_logs: "with no logs",
};

/** The tasks that count as unresolved although no test failed, with up to `shown` ids for each cause. */
export function describeNoVerdicts(tasks: ImportRecord["counted_unresolved"] = {}, shown = 10): string[] {
  return NoVerdict.options.flatMap((cause) => {
    const ids = tasks[cause] ?? [];
    return ids.length > 0
      ? `Counted as unresolved: ${counted(ids.length, "task")} ${NO_VERDICT[cause]} (${someOf(ids, shown)}).`
      : [];
  });
}

/** What an import did to a file's contents. Nothing, where it took them as they are. */
export function describeAdjustments({ mended, counted_unresolved }: ImportRecord, shown?: number): string[] {
  const mending = mended ? [`Mended: ${mended} of the patches lacked the last line end.`] : [];
  return [...mending, ...describeNoVerdicts(counted_unresolved, shown)];
}

export function describeImportRecord(record: ImportRecord): string {
  const { sha256, trials, repeat } = record;
  const added = `${counted(trials, "trial")}${repeat ? ` of repeat ${repeat}` : ""} from the file ${sha256}.`;
  return [added, ...describeAdjustments(record, Infinity)].join(" ");
}
