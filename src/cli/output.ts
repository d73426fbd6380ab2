import { writeFile } from "../api/output.ts";

/** To the file `out`, or else to standard output. */
export function writeOutput(contents: string | Uint8Array, out: string | undefined): void {
  if (out === undefined) {
    // A reader such as `head` may leave early.
    process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? undefined : 1));
    process.stdout.write(contents);
    return;
  }
  writeFile(out, contents);
  console.error(`Wrote ${out}`);
}
