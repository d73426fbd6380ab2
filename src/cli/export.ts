import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { locate } from "../api/project.ts";
import { leaderboard, predictions, trajectories } from "../exports/files.ts";
import { Refusal } from "../formats/errors.ts";
import { byCodePoint } from "../formats/hash.ts";
import type { Split } from "../formats/plan.ts";
import { rowNamed } from "../report/report.ts";
import { experimentSource, type StoredRow } from "../report/sources/experiment.ts";
import { refuseToOverwrite, writeOutput } from "./output.ts";

interface Options {
  format: "preds" | "atif" | "leaderboard";
  split?: Split;
  arm?: string;
  repeat: number;
  out?: string;
}

export default function exportResults(name: string, { format, split, arm, repeat, out }: Options): void {
  if (out) refuseToOverwrite(out);
  const source = experimentSource(locate(name, {}), split);
  const named = rowNamed(source.rows, arm ?? onlyArm(source.rows));
  const row = format === "leaderboard" ? firstRuns(source.rows, named) : named;
  if (row.settings.imported === "outcomes" || (row.settings.imported && format === "atif")) {
    throw new Refusal(`${row.name} holds imported ${row.settings.imported}, which is too little for ${format}.`);
  }
  const trials = row.trials.filter((trial) => trial.repeat === repeat).sort((a, b) => byCodePoint(a.task, b.task));
  if (trials.length === 0)
    throw new Refusal(`${row.name} has no finished ${source.provenance.split} trial in repeat ${repeat}.`);
  const selection = { source, experiment: source.experiment, row, trials };

  if (format === "preds") writeOutput(predictions(selection, out ?? ""), out);
  if (format === "atif") writeFolder(out ?? join("atif", name, row.arm), trajectories(selection));
  if (format === "leaderboard") {
    const day = new Date().toISOString().slice(0, 10).replaceAll("-", "");
    const board = /verified|lite|multilingual/.exec(source.provenance.dataset.toLowerCase())?.[0] ?? "test";
    writeFolder(out ?? join("evaluation", board, `${day}_${name}_${row.arm}`), leaderboard(selection));
  }
  if (trials.length < row.tasks.length) {
    console.error(`Unfinished: the export holds ${trials.length} of ${row.tasks.length} tasks.`);
    process.exitCode = 1;
  }
}

function onlyArm(rows: readonly StoredRow[]): string {
  const [arm = "", ...others] = new Set(rows.map((row) => row.arm));
  if (others.length === 0) return arm;
  throw new Refusal(`Choose an arm with --arm: ${rows.map((row) => row.name).join(", ")}.`);
}

/** A leaderboard allows one attempt at a task, so reruns stay out. */
function firstRuns(rows: readonly StoredRow[], row: StoredRow): StoredRow {
  const same = ({ arm, configs, tasks }: StoredRow) => JSON.stringify([arm, configs[0], tasks]);
  return rows.find((other) => !other.settings.on_overflow && same(other) === same(row)) ?? row;
}

/** An old export's files would pass for part of the new one. */
function writeFolder(folder: string, files: Iterable<[string, string]>): void {
  if (existsSync(folder) && !(statSync(folder).isDirectory() && readdirSync(folder).length === 0)) {
    throw new Refusal(`${folder} is not an empty folder. Remove it, or choose another with --out.`);
  }
  for (const [path, text] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  console.error(`Wrote ${folder}`);
}
