import { appendFileSync, existsSync, mkdirSync, readFileSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import type { z } from "zod";
import { Refusal } from "./errors.ts";

/** The values of a JSONL file that we wrote. A last line that a crash cut short is left out. */
export function readLines(file: string): unknown[] {
  return existsSync(file) ? parseLines(readFileSync(file, "utf8"), file) : [];
}

export function parseLines(text: string, file: string): unknown[] {
  const lines = text.split("\n");
  if (parseJson(lines.at(-1) ?? "") === undefined) lines.pop();
  return lines.map((line, index) => {
    const value = parseJson(line);
    if (value === undefined) throw damaged(`${file}:${index + 1}`, "is not JSON");
    return value;
  });
}

/** Readies a file for appending, so that the next line is not joined to one that a crash cut short. */
export function mendLastLine(file: string): void {
  mkdirSync(dirname(file), { recursive: true });
  if (!existsSync(file)) return;
  const bytes = readFileSync(file);
  const end = bytes.lastIndexOf("\n") + 1;
  if (parseJson(bytes.toString("utf8", end)) === undefined) truncateSync(file, end);
  else appendFileSync(file, "\n");
}

export function parseStored<T>(schema: z.ZodType<T>, value: unknown, place: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  if (issue?.path.join() === "version") {
    throw new Refusal(`${place} has a format version that this release does not know. Upgrade swetrial.`);
  }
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
