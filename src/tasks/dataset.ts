// Where tasks come from: a dataset on the hub or in a file, checked row by row, and the sample drawn from it.

import { resolve } from "node:path";
import { z } from "zod";
import type { DatasetRequest } from "../formats/draw.ts";
import { ignoreRefusal, Refusal } from "../formats/errors.ts";
import { findNamedFile } from "../formats/experiment.ts";
import { byCodePoint, hashValue } from "../formats/hash.ts";
import { isObject, parseJson } from "../formats/json.ts";
import { FolderName, findClash } from "../formats/names.ts";
import type { Plan } from "../formats/plan.ts";
import { hashTask, Task } from "../formats/task.ts";
import { refuseOtherBenchmark } from "./dataset-checks.ts";
import { DATASET_FILE, type FileRow, readRows, refuseTooMany } from "./dataset-rows.ts";
import { cachedDataset, type DatasetFiles, fetchDataset } from "./hub.ts";

export interface Dataset {
  pin: Plan["dataset"];
  tasks: Map<string, Task>;
}

const NEWER_COLUMNS = ["image", "eval_script", "log_parser", "eval_type"];
const VERIFIED_REVISION = "78f471bf655a3137b2e8a75af1501690ec009ec3";

const filled = z.string().regex(/\S/, { error: "is empty" });
const name = filled.trim();
const optional = z
  .string()
  .nullish()
  .transform((value) => value || null);

/** Older releases hold these lists as JSON text. */
const tests = z.preprocess(
  (value) => (typeof value === "string" ? (parseJson(value) ?? value) : value),
  z.array(z.string(), { error: "must be a list of test names" }),
);

const TaskRow = Task.extend({
  instance_id: FolderName,
  repo: name,
  version: z.union([z.string(), z.number(), z.bigint()]).transform(String),
  base_commit: optional,
  problem_statement: filled,
  test_patch: optional.transform((patch) => patch ?? ""),
  image: name,
  eval_script: filled,
  log_parser: name,
  eval_type: name,
  FAIL_TO_PASS: tests,
  PASS_TO_PASS: tests,
  difficulty: optional,
});

const loosely = (column: string) => column.toLowerCase().replace(/[\s_-]/g, "");
const COLUMNS = new Map(Object.keys(Task.shape).map((column) => [loosely(column), column]));

export async function loadDataset(root: string, request: DatasetRequest): Promise<Dataset> {
  const { source, revision, split } = request;
  if (!DATASET_FILE.test(source)) return readDataset(source, await fetchDataset(request));
  if (revision || split) throw new Refusal(`${source} is a file, so it has no revision or split. Remove that key.`);
  const copy = localCopy(root, source);
  if (!copy) throw new Refusal(`There is no dataset at ${resolve(root, source)}. Correct dataset.source.`);
  return readDataset(source, copy);
}

/** The dataset, if a readable copy is on this machine. A clone may hold only a Git LFS pointer. */
export async function loadStoredDataset(root: string, request: DatasetRequest): Promise<Dataset | undefined> {
  const copy = DATASET_FILE.test(request.source) ? localCopy(root, request.source) : cachedDataset(request);
  return copy && readDataset(request.source, copy).catch(ignoreRefusal);
}

async function readDataset(source: string, { revision, files }: DatasetFiles): Promise<Dataset> {
  const tasks: Task[] = [];
  for (const file of files) {
    for (const row of await readRows(file)) tasks.push(toTask(row));
    refuseTooMany(source, tasks.length);
  }
  if (tasks.length === 0) throw new Refusal(`${source} holds no task.`);
  const clash = findClash(tasks.map((task) => task.instance_id));
  if (clash) throw new Refusal(`${source} holds the id ${[...new Set(clash)].join(" or ")} twice. Keep one row.`);
  tasks.sort((a, b) => byCodePoint(a.instance_id, b.instance_id));
  return {
    pin: { source, revision, records: hashValue(tasks.map(hashTask)), tasks: tasks.length },
    tasks: new Map(tasks.map((task) => [task.instance_id, task])),
  };
}

function localCopy(root: string, source: string): DatasetFiles | undefined {
  const path = findNamedFile(root, source);
  return path === undefined ? undefined : { revision: null, files: [path] };
}

function toTask({ place, value, key: id }: FileRow): Task {
  if (!isObject(value)) {
    throw new Refusal(`${place}: a task must be an object with instance_id and the other columns.`);
  }
  const row: Record<string, unknown> = {};
  for (const [key, cell] of Object.entries(value)) {
    const column = COLUMNS.get(loosely(key));
    if (column && column in row) throw new Refusal(`${place}: two columns are named ${column}. Keep one.`);
    if (column) row[column] = cell;
  }
  // With no column of a task, this may be any private file, whose keys must not be quoted.
  if (Object.keys(row).length > 0) row.instance_id ??= id;
  const parsed = TaskRow.safeParse(row, { error: () => "must be text" });
  if (parsed.success) return parsed.data;

  if (NEWER_COLUMNS.some((column) => row[column] == null)) refuseOtherBenchmark(value, place);
  const { path, message } = parsed.error.issues[0] as z.core.$ZodIssue;
  const column = String(path[0]);
  const task = typeof row.instance_id === "string" ? `${place} (${row.instance_id.slice(0, 120)})` : place;
  if (row[column] != null) throw new Refusal(`${task}: ${path.join(".")} ${message}. Correct or remove the row.`);
  const fix = NEWER_COLUMNS.includes(column)
    ? `Use a release made for harness 5, such as SWE-bench/SWE-bench_Verified at revision ${VERIFIED_REVISION}. For tasks of your own, see docs/own-tasks.md`
    : "Add it to every row";
  throw new Refusal(`${task}: the column ${column} is missing.\n${fix}.`);
}
