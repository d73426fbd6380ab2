import { extname } from "node:path";
import { messageOf, Refusal } from "../formats/errors.ts";
import { decodeText, readBytes, readText } from "../formats/input.ts";
import { isObject } from "../formats/json.ts";
import { parseUsersJson } from "./users-json.ts";

export const MAX_MEGABYTES = 500;
const MAX_TASKS = 100_000;
const MAX_UNPACKED_MEGABYTES = 1500;

export const DATASET_FILE = /\.(parquet|jsonl|ndjson|json)$/i;

/** `place` says where the row is, for messages. `key` is its name in a file that is keyed by id. */
export interface FileRow {
  place: string;
  value: unknown;
  key?: string;
}

/**
 * Lines are parsed one at a time. A caller that keeps little of each may give `streamedMegabytes`, a higher limit for
 * such a file, and the other limits then hold for each line.
 */
export async function readRows(path: string, streamedMegabytes?: number): Promise<Iterable<FileRow>> {
  const format = extname(path).toLowerCase();
  if (format === ".parquet") return numbered(path, await readParquet(path));
  if (format === ".json") return rowsOfJson(readJson(path), path);
  return rowsOfLines(path, streamedMegabytes);
}

function* rowsOfLines(path: string, streamedMegabytes: number | undefined): Iterable<FileRow> {
  let line = 0;
  let rows = 0;
  let values = 0;
  for (const content of linesOf(readBytes(path, streamedMegabytes ?? MAX_MEGABYTES), path)) {
    const place = `${path}:${++line}`;
    const isBlank = content.trim() === "";
    if (!isBlank) rows += 1;
    // Blank lines take time too, so at most twice as many lines are read as there may be rows.
    refuseTooMany(path, Math.max(rows, line - MAX_TASKS));
    if (isBlank) continue;
    const parsed = parseUsersJson(content, place, streamedMegabytes ? 0 : values);
    values = parsed.values;
    yield { place, value: parsed.value };
  }
}

function* linesOf(bytes: Buffer, path: string): Iterable<string> {
  for (let start = 0; start < bytes.length; ) {
    const newline = bytes.indexOf("\n", start);
    const end = newline < 0 ? bytes.length : newline;
    if (end - start > MAX_MEGABYTES * 1e6) throw new Refusal(`${path} has a line of over ${MAX_MEGABYTES} MB.`);
    const text = decodeText(bytes.subarray(start, end), path);
    // A carriage return alone ends a line too.
    yield* text.replace(/\r$/, "").split("\r", 2 * MAX_TASKS + 1);
    start = end + 1;
  }
}

export function readJson(path: string): unknown {
  return parseUsersJson(readText(path, MAX_MEGABYTES), path).value;
}

/** The harness's own files are a list, or an object keyed by id. */
export function rowsOfJson(value: unknown, path: string): FileRow[] {
  if (Array.isArray(value)) return numbered(path, value);
  if (!isObject(value) || "instance_id" in value) return numbered(path, [value]);
  const keys = Object.keys(value);
  return numbered(path, Object.values(value)).map((row, index) => ({ ...row, key: keys[index] }));
}

export function refuseTooMany(source: string, rows: number): void {
  if (rows > MAX_TASKS) throw new Refusal(`${source} is over the limit of ${MAX_TASKS} tasks.`);
}

function numbered(path: string, values: unknown[]): FileRow[] {
  refuseTooMany(path, values.length);
  return values.map((value, index) => ({ place: `${path}, row ${index + 1}`, value }));
}

async function readParquet(path: string): Promise<unknown[]> {
  const [{ parquetMetadata, parquetReadObjects }, { compressors }] = await Promise.all([
    import("hyparquet"),
    import("hyparquet-compressors"),
  ]);
  const file = new Uint8Array(readBytes(path, MAX_MEGABYTES)).buffer;
  try {
    const metadata = parquetMetadata(file);
    refuseTooMany(path, Number(metadata.num_rows));
    const unpacked = metadata.row_groups.reduce((sum, group) => sum + Number(group.total_byte_size), 0);
    if (unpacked > MAX_UNPACKED_MEGABYTES * 1e6) {
      throw new Refusal(`${path} unpacks to over the limit of ${MAX_UNPACKED_MEGABYTES} MB.`);
    }
    return await parquetReadObjects({ file, metadata, compressors });
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`${path} cannot be read as Parquet (${messageOf(error)}). Download or write it again.`);
  }
}
