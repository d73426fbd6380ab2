import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Files, leaderboard, predictions, type Selection, trajectories } from "../exports/files.ts";
import { Refusal } from "../formats/errors.ts";
import { byCodePoint } from "../formats/hash.ts";
import type { Split } from "../formats/plan.ts";
import { rowNamed } from "../report/report.ts";
import { experimentSource } from "../report/sources/experiment.ts";
import type { StoredRow } from "../report/sources/stored-rows.ts";
import { checkChoice } from "./options.ts";
import { refuseToOverwrite, writeFile } from "./output.ts";
import { inProject, locate, type ProjectOptions } from "./project.ts";

export interface ExportOptions extends ProjectOptions {
  format: "preds" | "atif" | "leaderboard";
  split?: Split;
  /** Any row's name. It may be left out where there is one arm. */
  arm?: string;
  repeat?: number;
  /** A file for `preds`; otherwise a new or empty folder. */
  out?: string;
}

/**
 * `trials` is less than `tasks` where the arm is unfinished. Predictions with no `out` come back as `text`.
 * `laterRows` are the arm's post hoc rows, which were not exported.
 */
export type Exported = { row: string; laterRows: string[]; trials: number; tasks: number } & (
  | { path: string }
  | { text: string }
);

/** Writes one repeat of one arm in an outside format. */
export async function exportArm(name: string, options: ExportOptions): Promise<Exported> {
  const { format } = options;
  checkChoice("format", format, ["preds", "atif", "leaderboard"]);
  const out = options.out === undefined ? undefined : inProject(options.out, options);
  if (out) refuseToOverwrite(out);
  const selection = select(name, options);
  const { source, row, trials } = selection;
  const later = source.rows.slice(source.rows.indexOf(row) + 1);
  const laterRows = later
    .filter(({ arm, standing }) => arm === row.arm && standing === "post_hoc")
    .map(({ name }) => name);
  const counts = { row: row.name, laterRows, trials: trials.length, tasks: row.tasks.length };
  if (format === "preds") {
    const text = predictions(selection, out ?? "");
    if (out === undefined) return { ...counts, text };
    writeFile(out, text);
    return { ...counts, path: out };
  }
  const path = out ?? defaultFolder(selection, format);
  writeFolder(path, format === "atif" ? trajectories(selection) : leaderboard(selection));
  return { ...counts, path };
}

function select(name: string, options: ExportOptions): Selection {
  const { format, split, arm, repeat = 1 } = options;
  const source = experimentSource(locate(name, options), split);
  const named = rowNamed(source.rows, arm ?? onlyArm(source.rows));
  const row = format === "leaderboard" ? firstRuns(source.rows, named) : named;
  if (row.settings.imported === "outcomes" || (row.settings.imported && format === "atif")) {
    throw new Refusal(`${row.name} holds imported ${row.settings.imported}, which is too little for ${format}.`);
  }
  const trials = row.trials.filter((trial) => trial.repeat === repeat).sort((a, b) => byCodePoint(a.task, b.task));
  if (trials.length === 0) {
    throw new Refusal(`${row.name} has no finished ${source.provenance.split} trial in repeat ${repeat}.`);
  }
  return { source, row, trials };
}

function onlyArm(rows: readonly StoredRow[]): string {
  const [arm = "", ...others] = new Set(rows.map((row) => row.arm));
  if (others.length === 0) return arm;
  throw new Refusal(`Choose an arm with --arm: ${rows.map((row) => row.name).join(", ")}.`);
}

/** A leaderboard allows one attempt at a task, so reruns stay out. */
function firstRuns(rows: readonly StoredRow[], row: StoredRow): StoredRow {
  const same = ({ arm, configs, tasks, regraded }: StoredRow) => JSON.stringify([arm, configs[0], tasks, regraded]);
  return rows.find((other) => !other.settings.on_overflow && same(other) === same(row)) ?? row;
}

function defaultFolder({ source, row }: Selection, format: "atif" | "leaderboard"): string {
  const { root, name } = source.experiment;
  if (format === "atif") return join(root, "atif", name, row.arm);
  const day = new Date().toISOString().slice(0, 10).replaceAll("-", "");
  const board = /verified|lite|multilingual/.exec(source.provenance.dataset.toLowerCase())?.[0] ?? "test";
  return join(root, "evaluation", board, `${day}_${name}_${row.arm}`);
}

/** The folder must be new or empty, since an old export's files would pass for part of the new one. */
function writeFolder(folder: string, files: Files): void {
  if (existsSync(folder) && !(statSync(folder).isDirectory() && readdirSync(folder).length === 0)) {
    throw new Refusal(`${folder} is not an empty folder. Remove it, or choose another with --out.`);
  }
  for (const [path, text] of files) writeFile(join(folder, path), text);
}
