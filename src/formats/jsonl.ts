import { createHash } from "node:crypto";
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, readSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import { StringDecoder } from "node:string_decoder";
import type { z } from "zod";
import { Refusal } from "./errors.ts";
import { refuseNewer } from "./version.ts";

// A journal can be longer than the longest string, so files are read here a piece at a time.

const readBuffer = Buffer.allocUnsafe(256 * 1024);
const NEWLINE = 10;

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
  const [hash, decoder] = [createHash("sha256"), new StringDecoder()];
  // Carriage returns at a chunk's end are held back, since a line feed in the next chunk would drop them.
  let held = "";
  for (const chunk of chunksOf(file)) {
    const text = (held + decoder.write(chunk)).replace(/(?<!\r)\r+\n/g, "\n");
    let end = text.length;
    while (text[end - 1] === "\r") end -= 1;
    hash.update(text.slice(0, end));
    held = text.slice(end);
  }
  return hash.update(held + decoder.end()).digest("hex");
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

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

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
  for (const chunk of chunksOf(file, offset)) {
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

function* chunksOf(file: string, offset = 0): Generator<Buffer> {
  const descriptor = openSync(file, "r");
  try {
    for (let position = offset; ; ) {
      const size = readSync(descriptor, readBuffer, { position });
      if (size === 0) return;
      position += size;
      yield Buffer.from(readBuffer.subarray(0, size));
    }
  } finally {
    closeSync(descriptor);
  }
}
