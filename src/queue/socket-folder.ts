import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

// A socket's path has at most 104 bytes on macOS and 108 on Linux.
const LONGEST_TMPDIR = 70;

/** A new temporary folder that only this user can enter, with a path that is short enough for a socket in it. */
export function makeSocketFolder(): string {
  const parent = resolve(tmpdir());
  return mkdtempSync(join(Buffer.byteLength(parent) <= LONGEST_TMPDIR ? parent : "/tmp", "swetrial-"));
}
