import { readFileSync, statSync } from "node:fs";
import { Refusal } from "./errors.ts";

export function readBytes(path: string, megabytes: number): Buffer {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Refusal(`${path} is not a file.`);
  if (stats.size > megabytes * 1e6) throw new Refusal(`${path} is over the limit of ${megabytes} MB.`);
  return readFileSync(path);
}

export function readText(path: string, megabytes: number): string {
  return decodeText(readBytes(path, megabytes), path);
}

export function decodeText(bytes: Uint8Array, place: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Refusal(`${place} is not UTF-8 text. Save it as UTF-8.`);
  }
}
