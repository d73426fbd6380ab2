import { existsSync } from "node:fs";
import { z } from "zod";
import { Refusal } from "../formats/errors.ts";
import { readText } from "../formats/input.ts";
import { DATASET_FILE, type Row, readRows } from "../tasks/dataset-rows.ts";
import { columnName, delimitedRows, type ImportedOutcome, outcomesOf, type TableRow } from "./outcome-table.ts";

const MAX_TABLE_MEGABYTES = 50;
const MAX_PATCH_MEGABYTES = 50;

/** A null patch is an empty one, as it is to the harness. */
const Prediction = z.object({ instance_id: z.string().trim().min(1), model_patch: z.string().nullable() });

export type ImportedFile =
  { kind: "predictions"; patches: Map<string, string> } | { kind: "outcomes"; outcomes: ImportedOutcome[] };

/** Rows with a `model_patch` are predictions, whatever verdict they claim beside it. */
export async function readImport(file: string): Promise<ImportedFile> {
  if (!existsSync(file)) throw new Refusal(`There is no file ${file}.`);
  if (!DATASET_FILE.test(file)) {
    return { kind: "outcomes", outcomes: outcomesOf(delimitedRows(readText(file, MAX_TABLE_MEGABYTES), file), file) };
  }
  const rows = await readRows(file);
  const has = (column: string) => rows.some((row) => tableRow(row).cells.has(column));
  if (has("model_patch")) return { kind: "predictions", patches: patchesOf(rows) };
  if (has("resolved")) return { kind: "outcomes", outcomes: outcomesOf(rows.map(tableRow), file) };
  throw new Refusal(`${file} has no rows with instance_id and either model_patch or resolved.`);
}

function tableRow({ place, value }: Row): TableRow {
  const text = (cell: unknown) => (cell === null ? "" : typeof cell === "object" ? "a list or object" : String(cell));
  const cells = Object.entries(typeof value === "object" ? (value ?? {}) : {});
  return { place, cells: new Map(cells.map(([name, cell]) => [columnName(name), text(cell).trim()])) };
}

function patchesOf(rows: readonly Row[]): Map<string, string> {
  const patches = new Map<string, string>();
  for (const { place, value } of rows) {
    const { data, error } = Prediction.safeParse(value);
    if (error) throw new Refusal(`${place} needs both instance_id and model_patch, as text.`);
    if (patches.has(data.instance_id)) throw new Refusal(`${place} is a duplicate of ${data.instance_id}. Keep one.`);
    if (Buffer.byteLength(data.model_patch ?? "") > MAX_PATCH_MEGABYTES * 1e6) {
      throw new Refusal(`${place} has a patch over the limit of ${MAX_PATCH_MEGABYTES} MB. Trim it, or make it empty.`);
    }
    patches.set(data.instance_id, data.model_patch ?? "");
  }
  return patches;
}
