import { createHash } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  truncateSync,
} from "node:fs";
import { dirname } from "node:path";
import type { z } from "zod";
import { Refusal } from "./errors.ts";
import { withLineFeeds } from "./hash.ts";
import { parseJson } from "./json.ts";
import { refuseNewer } from "./version.ts";

// A journal can be longer than the longest string, so files are read here a piece at a time.

const readBuffer = Buffer.allocUnsafe(256 * 1024);
const NEWLINE = 10;
const CARRIAGE_RETURN = 13;

/** The values of a JSONL file that we wrote, one at a time. A last line that a crash cut short is left out. */
export function* eachLine(file: string): Generator<unknown> {
  if (!existsSync(file)) return;
  let number = 0;
  for (const line of rawLines(file)) {
    number += 1;
    const value = parseLine(line);
    if (value !== undefined) yield value;
    else if (line.at(-1) === NEWLINE) throw damaged(`${file}:${number}`, "is not JSON");
  }
}

export function readLines(file: string): unknown[] {
  return [...eachLine(file)];
}

/** What `hashText` gives for the file's text. */
export function hashTextFile(file: string): string {
  const hash = createHash("sha256");
  // Carriage returns at a chunk's end are held back, since a line feed in the next chunk would drop them.
  let held = "";
  for (const chunk of chunksOf(file)) {
    if (held === "" && !chunk.includes(CARRIAGE_RETURN)) {
      hash.update(chunk);
      continue;
    }
    // Latin-1 has one character for each byte, so a chunk may end within a letter.
    const text = withLineFeeds(held + chunk.toString("latin1"));
    let end = text.length;
    while (text[end - 1] === "\r") end -= 1;
    hash.update(text.slice(0, end), "latin1");
    held = text.slice(end);
  }
  return hash.update(held).digest("hex");
}

/** Readies a file for appending, so that the next line is not joined to one that a crash cut short. */
export function mendLastLine(file: string): void {
  mkdirSync(dirname(file), { recursive: true });
  if (!existsSync(file)) return;
  let wholeBytes = 0;
  let unended: Buffer | undefined;
  for (const line of rawLines(file)) {
    if (line.at(-1) === NEWLINE) wholeBytes += line.length;
    else unended = line;
  }
  if (!unended) return;
  if (parseLine(unended) === undefined) truncateSync(file, wholeBytes);
  else appendFileSync(file, "\n");
}

/** The value of a JSON file that we wrote. Undefined where it is missing or is not JSON. */
export function readStoredJson(file: string): unknown {
  return existsSync(file) ? parseJson(readFileSync(file, "utf8")) : undefined;
}

export function parseStored<T>(schema: z.ZodType<T>, value: unknown, place: string): T {
  refuseNewer(value, place);
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  throw damaged(place, `is damaged (${issue?.path.join(".")}: ${issue?.message})`);
}

export function damaged(place: string, what: string): Refusal {
  return new Refusal(`${place} ${what}. Restore it from version control or a backup.`);
}

/** A line may also be too long to become a string. */
function parseLine(line: Buffer): unknown {
  try {
    return JSON.parse(line.toString());
  } catch {
    return undefined;
  }
}

/** Each line from the byte `offset` on, with its line feed, which only the last may lack. */
export function* rawLines(file: string, offset = 0): Generator<Buffer> {
  let begun: Buffer[] = [];
  for (const reused of chunksOf(file, offset)) {
    const chunk = Buffer.from(reused);
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const rest = chunk.subarray(start, end + 1);
      yield begun.length === 0 ? rest : Buffer.concat([...begun, rest]);
      begun = [];
      start = end + 1;
    }
    if (start < chunk.length) begun.push(chunk.subarray(start));
  }
  if (begun.length > 0) yield Buffer.concat(begun);
}

/** Each chunk is overwritten by the next read, of any file. */
function* chunksOf(file: string, offset = 0): Generator<Buffer> {
  const descriptor = openSync(file, "r");
  try {
    for (let position = offset; ; ) {
      const size = readSync(descriptor, readBuffer, { position });
      if (size === 0) return;
      position += size;
      yield readBuffer.subarray(0, size);
    }
  } finally {
    closeSync(descriptor);
  }
}
