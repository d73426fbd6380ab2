import { type ExportOptions, exportArm } from "../api/export.ts";
import { writeOut } from "./output.ts";

export default async function (name: string, options: ExportOptions): Promise<void> {
  const exported = await exportArm(name, options);
  if ("text" in exported) writeOut(exported.text);
  else console.error(`Wrote ${exported.path}`);
  if (exported.laterRows.length > 0) {
    const names = exported.laterRows.map((row) => JSON.stringify(row)).join(", ");
    console.error(`That is the row ${exported.row}. The arm also has post hoc rows, which --arm can name: ${names}.`);
  }
  if (exported.trials < exported.tasks) {
    console.error(`Unfinished: the export holds ${exported.trials} of ${exported.tasks} tasks.`);
    process.exitCode = 1;
  }
}
