import { extname } from "node:path";
import { messageOf, Refusal } from "../formats/errors.ts";
import { readBytes, readText } from "../formats/input.ts";

export const MAX_MEGABYTES = 500;
const MAX_TASKS = 100_000;
const MAX_UNPACKED_MEGABYTES = 1500;
const MAX_NESTING = 64;
const MAX_VALUES = 20_000_000;

export const DATASET_FILE = /\.(parquet|jsonl|ndjson|json)$/i;

/** `place` says where the row is, for messages. */
export interface Row {
  place: string;
  value: unknown;
}

export async function readRows(path: string): Promise<Row[]> {
  const format = extname(path).toLowerCase();
  if (format === ".parquet") return numbered(path, await readParquet(path));
  const text = readText(path, MAX_MEGABYTES);
  refuseHugeJson(text, path);
  if (format === ".json") return numbered(path, readJson(text, path));
  const rows: Row[] = [];
  let line = 0;
  for (const [content] of text.matchAll(/[^\r\n]*(?:\r?\n|\r|$)/g)) {
    const place = `${path}:${++line}`;
    if (content.trim() !== "") rows.push({ place, value: parseJson(content, place) });
    refuseTooMany(path, Math.max(rows.length, line - MAX_TASKS));
  }
  return rows;
}

/** Parsed, a file of brackets and commas would take many times its size in memory. */
function refuseHugeJson(text: string, path: string): void {
  let [depth, values, inString] = [0, 0, false];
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
}

/** The harness's own files are a list, or an object keyed by id. */
function readJson(text: string, path: string): unknown[] {
  const value = parseJson(text, path);
  if (Array.isArray(value)) return value;
  if (value === null || typeof value !== "object" || "instance_id" in value) return [value];
  // JSON.parse keeps the last of two equal keys without a word.
  const seen = new Set<string>();
  for (const [, key = ""] of text.matchAll(/"([\w.-]{1,200})"\s*:\s*\{/g)) {
    if (seen.has(key) && Object.hasOwn(value, key)) throw new Refusal(`${path} has a duplicate of ${key}. Keep one.`);
    seen.add(key);
  }
  return Object.values(value);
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
