import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// A socket's path has at most 104 bytes on macOS and 108 on Linux.
const LONGEST_TMPDIR = 70;

/** A new temporary folder that only this user can enter, with a path that is short enough for a socket in it. */
export function makeSocketFolder(): string {
  return mkdtempSync(join(Buffer.byteLength(tmpdir()) <= LONGEST_TMPDIR ? tmpdir() : "/tmp", "swetrial-"));
}
