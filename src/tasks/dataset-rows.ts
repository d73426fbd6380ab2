import { extname } from "node:path";
import { messageOf, Refusal } from "../formats/errors.ts";
import { decodeText, readBytes, readText } from "../formats/input.ts";

export const MAX_MEGABYTES = 500;
const MAX_TASKS = 100_000;
const MAX_UNPACKED_MEGABYTES = 1500;
const MAX_NESTING = 64;
const MAX_VALUES = 20_000_000;

export const DATASET_FILE = /\.(parquet|jsonl|ndjson|json)$/i;

/** `place` says where the row is, for messages. `key` is its name in a file that is keyed by id. */
export interface Row {
  place: string;
  value: unknown;
  key?: string;
}

/**
 * Lines are parsed one at a time. A caller that keeps little of each may give `streamedMegabytes`, a higher limit for
 * such a file, and the other limits then hold for each line.
 */
export async function readRows(path: string, streamedMegabytes?: number): Promise<Iterable<Row>> {
  const format = extname(path).toLowerCase();
  if (format === ".parquet") return numbered(path, await readParquet(path));
  if (format === ".json") return rowsOfJson(readJson(path), path);
  return rowsOfLines(path, streamedMegabytes);
}

function* rowsOfLines(path: string, streamedMegabytes: number | undefined): Iterable<Row> {
  let [line, rows, values] = [0, 0, 0];
  for (const content of linesOf(readBytes(path, streamedMegabytes ?? MAX_MEGABYTES), path)) {
    const place = `${path}:${++line}`;
    const isBlank = content.trim() === "";
    refuseTooMany(path, Math.max(isBlank ? rows : ++rows, line - MAX_TASKS));
    if (isBlank) continue;
    values = countValues(content, path, streamedMegabytes ? 0 : values);
    yield { place, value: parseJson(content, place) };
  }
}

function* linesOf(bytes: Buffer, path: string): Iterable<string> {
  for (let start = 0; start < bytes.length; ) {
    const newline = bytes.indexOf("\n", start);
    const end = newline < 0 ? bytes.length : newline;
    if (end - start > MAX_MEGABYTES * 1e6) throw new Refusal(`${path} has a line of over ${MAX_MEGABYTES} MB.`);
    const text = decodeText(bytes.subarray(start, end), path);
    yield* text.replace(/\r$/, "").split("\r", 2 * MAX_TASKS + 1);
    start = end + 1;
  }
}

/** Parsed, a file of brackets and commas would take many times its size in memory, so they are counted first. */
function countValues(text: string, path: string, before = 0): number {
  let [depth, values, inString] = [0, before, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === '"') inString = !inString;
    // No string spans lines, so what follows a line with an open quote is still read rightly.
    else if (character === "\n") inString = false;
    else if (inString) continue;
    else if (character === "]" || character === "}") depth--;
    else if (character === ",") values++;
    else if (character === "[" || character === "{") [depth, values] = [depth + 1, values + 1];
    if (depth > MAX_NESTING) throw new Refusal(`${path} is nested more than ${MAX_NESTING} levels deep.`);
    if (values > MAX_VALUES) throw new Refusal(`${path} is over the limit of ${MAX_VALUES} JSON values.`);
  }
  return values;
}

/** A whole `.json` file. JSON.parse would keep the last of two rows with one id, without a word. */
export function readJson(path: string): unknown {
  const text = readText(path, MAX_MEGABYTES);
  countValues(text, path);
  const value = parseJson(text, path);
  if (!isObject(value)) return value;
  const duplicate = duplicateKey(text);
  if (duplicate !== undefined) throw new Refusal(`${path} has a duplicate of ${duplicate}. Keep one.`);
  return value;
}

/** Among the outermost keys of a JSON object. */
function duplicateKey(json: string): string | undefined {
  const seen = new Set<string>();
  let [depth, opened, closed] = [0, 0, 0];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') {
      for (opened = at++; json[at] !== '"'; at++) if (json[at] === "\\") at++;
      closed = at;
    } else if (character === "{") depth++;
    else if (character === "}") depth--;
    else if (character === ":" && depth === 1) {
      const key: string = JSON.parse(json.slice(opened, closed + 1));
      if (seen.has(key)) return key.slice(0, 200);
      seen.add(key);
    }
  }
  return undefined;
}

/** The harness's own files are a list, or an object keyed by id. */
export function rowsOfJson(value: unknown, path: string): Row[] {
  if (Array.isArray(value)) return numbered(path, value);
  if (!isObject(value) || "instance_id" in value) return numbered(path, [value]);
  const keys = Object.keys(value);
  return numbered(path, Object.values(value)).map((row, index) => ({ ...row, key: keys[index] }));
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return value !== null && typeof value === "object" && !Array.isArray(value);
}

export function refuseTooMany(source: string, rows: number): void {
  if (rows > MAX_TASKS) throw new Refusal(`${source} is over the limit of ${MAX_TASKS} tasks.`);
}

function numbered(path: string, values: unknown[]): Row[] {
  refuseTooMany(path, values.length);
  return values.map((value, index) => ({ place: `${path}, row ${index + 1}`, value }));
}

function parseJson(text: string, place: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const cause = messageOf(error).replace(/\s+/g, " ");
    throw new Refusal(`${place}: not JSON (${cause}). Use a list in .json, or one task a line in .jsonl.`);
  }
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
