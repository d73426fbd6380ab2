import { writeFile } from "../api/output.ts";
import type { OnRecord } from "../api/record.ts";
import { plain } from "../text/terminal-text.ts";

/** Writes to standard output, whose reader may leave early, as `head` does. */
export function writeOut(contents: string | Uint8Array): void {
  if (!process.stdout.listeners("error").includes(endQuietly)) process.stdout.on("error", endQuietly);
  process.stdout.write(contents);
}

function endQuietly(error: NodeJS.ErrnoException): void {
  process.exit(error.code === "EPIPE" ? undefined : 1);
}

export function save(file: string, contents: string | Uint8Array): void {
  writeFile(file, contents);
  console.error(`Wrote ${file}`);
}

/** How every command that adds to the ledger ends. */
export function printRecord({ document, head, notices }: OnRecord, lines: string[]): void {
  console.log(plain([...lines, ...notices, "", `Plan: ${document}`, `Ledger head: ${head}`].join("\n")));
}
