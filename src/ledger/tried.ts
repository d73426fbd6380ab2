import { existsSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { writingTo } from "../formats/disk-errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { byCodePoint } from "../formats/hash.ts";
import { parseStored, readStoredJson } from "../formats/jsonl.ts";
import { keepInGit } from "../formats/keep-in-git.ts";
import { FORMAT_VERSION, Version } from "../formats/version.ts";

const Tried = z.object({ version: Version, tasks: z.array(z.string()) });

/** The tasks that have been tried, which no later formal draw may take. They are kept apart from results/, which people delete. */
export function readTried(experiment: Experiment): string[] {
  const file = fileOf(experiment);
  return existsSync(file) ? parseStored(Tried, readStoredJson(file), file).tasks : [];
}

/** Call it before the tasks run. The caller holds the experiment's lock. */
export function recordTried(experiment: Experiment, tasks: readonly string[]): void {
  const all = [...new Set([...readTried(experiment), ...tasks])].sort(byCodePoint);
  writingTo(fileOf(experiment), () => {
    keepInGit(experiment.ledgerFolder);
    writeFileAtomic.sync(fileOf(experiment), `${JSON.stringify({ version: FORMAT_VERSION, tasks: all }, null, 2)}\n`);
  });
}

function fileOf(experiment: Experiment): string {
  return join(experiment.ledgerFolder, "tried.json");
}
