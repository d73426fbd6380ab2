import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";

/**
 * The record may be someone else's, and a write to a link in it would land on a file of the user's. Its two folders may
 * themselves be links, as to a larger disk.
 */
export function refuseLinks({ ledgerFolder, resultsFolder }: Experiment): void {
  // The list grows as folders are met.
  const folders = [ledgerFolder, resultsFolder].filter((folder) => existsSync(folder));
  for (const folder of folders) {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) folders.push(path);
      if (!entry.isSymbolicLink()) continue;
      throw new Refusal(`${path} is a link, and swetrial writes through none. Remove it, or put a copy in its place.`);
    }
  }
}
