import { type ImportOptions, importArm } from "../api/import.ts";
import { describeAdjustments } from "../text/imports.ts";
import { plainLine } from "../text/terminal-text.ts";
import { withProgress } from "./progress-line.ts";

export default async function (name: string, file: string, options: ImportOptions): Promise<void> {
  // A person can choose before anything is recorded. A script is told, and can still choose afterwards.
  const absent = options.absent ?? (process.stdin.isTTY && process.stderr.isTTY ? "refuse" : "missing");
  const imported = await withProgress((watching) => importArm(name, file, { ...options, absent, ...watching }));
  const { kind, split, tasks, given, skipped, inOtherSplit, records } = imported;
  const repeat = options.repeat ? `repeat ${options.repeat} of ` : "";
  console.log(`Imported ${kind} for ${given} of the ${tasks} ${split} tasks, as ${repeat}the arm ${options.arm}.`);
  for (const line of records.flatMap((record) => describeAdjustments(record))) console.log(plainLine(line));
  if (skipped > 0) console.error(`Tasks of the file that are not in that split: ${skipped}.`);
  if (inOtherSplit && !options.split) {
    const other = split === "formal" ? "tuning" : "formal";
    console.error(`To import its ${other} tasks too, run this again with --split ${other}.`);
  }
  console.error(`See the results with: swetrial report ${name} --split ${split}`);
}
