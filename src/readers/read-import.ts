// Reads what others have run: patches, which we can grade, or verdicts, which are taken as given.
// A file's kind is told from its contents, so no command needs to be given a format.

import { readFileSync, statSync } from "node:fs";
import { relative, sep } from "node:path";
import { Refusal } from "../formats/errors.ts";
import { hashValue, sha256 } from "../formats/hash.ts";
import { readText } from "../formats/input.ts";
import { isObject } from "../formats/json.ts";
import { DATASET_FILE, type FileRow, readJson, readRows, rowsOfJson } from "../tasks/dataset-rows.ts";
import { readFolder } from "./folder.ts";
import { readIdLists } from "./id-lists.ts";
import type { ImportedFile, ImportedPatch, Outcomes, Patches } from "./imported.ts";
import { delimitedRows, outcomesOf, type TableRow, tableRow } from "./outcome-table.ts";
import { patchIn, refuseDuplicates } from "./predictions.ts";
import { recordsIn } from "./records.ts";

const MAX_TABLE_MEGABYTES = 50;
/** OpenHands writes each task's whole history beside its patch. */
const MAX_JSONL_MEGABYTES = 2000;

/** `wanted` decides between the patches and the verdicts of a folder that holds both. */
export async function readImport(path: string, wanted: ImportedFile["kind"] = "outcomes"): Promise<ImportedFile> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Refusal(`There is no file ${path}.`);
  return stats.isDirectory() ? readFolder(path, wanted, readFile) : readFile(path);
}

export async function readOutcomes(path: string): Promise<Outcomes & ImportedFile> {
  const read = await readImport(path);
  if (read.kind === "outcomes") return read;
  throw new Refusal(`${path} holds patches and no verdicts. Grade them with: swetrial import NAME ${path} --arm ARM`);
}

/** A file's own SHA-256. For a folder, that of the names and hashes of the files that were read in it. */
export function hashImport({ files }: ImportedFile, path: string): string {
  if (!statSync(path).isDirectory()) return sha256(readFileSync(path));
  return hashValue(files.map((file) => [relative(path, file).replaceAll(sep, "/"), sha256(readFileSync(file))]));
}

async function readFile(file: string): Promise<ImportedFile> {
  const files = [file];
  if (!DATASET_FILE.test(file)) {
    const rows = delimitedRows(readText(file, MAX_TABLE_MEGABYTES), file);
    return { kind: "outcomes", outcomes: outcomesOf(rows, file), files };
  }
  if (!/\.json$/i.test(file)) return { ...fromRows(await readRows(file, MAX_JSONL_MEGABYTES), file), files };
  const whole = readJson(file);
  // A leaderboard's entry holds the details beside its name and totals.
  const value = (isObject(whole) && whole.per_instance_details) || whole;
  return readIdLists(value, file) ?? { ...fromRows(rowsOfJson(value, file), file), files };
}

/** Rows with a patch are predictions, whatever verdict they claim beside it. */
function fromRows(rows: Iterable<FileRow>, file: string): Outcomes | Patches {
  const patches: (ImportedPatch & { place: string })[] = [];
  const others: TableRow[] = [];
  for (const row of rows) {
    for (const { place, fields } of recordsIn(row)) {
      const patch = patchIn(fields, place);
      if (patch) patches.push({ ...patch, place });
      else others.push(tableRow(place, fields));
    }
  }
  if (patches.length > 0) {
    if (others[0]) throw new Refusal(`${others[0].place} needs both instance_id and model_patch, as text.`);
    return { kind: "predictions", patches: refuseDuplicates(patches) };
  }
  if (others.some(({ cells }) => cells.has("resolved"))) {
    return { kind: "outcomes", outcomes: outcomesOf(others, file) };
  }
  throw new Refusal(
    `${file} has no rows with instance_id and either model_patch or resolved. docs/imports.md lists the files that are read.`,
  );
}
