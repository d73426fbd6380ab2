import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseJson, parseStored, readLines } from "../plan/jsonl.ts";
import { Setup } from "../plan/setup.ts";
import { JournalEvent } from "../protocol/events.ts";
import { TrialId } from "./result.ts";

const REPEAT = /^[1-9]\d*$/;

export type SetupId = Pick<TrialId, "split" | "arm" | "config">;

export function resultsFolder(name: string): string {
  return join("results", name);
}

/** A trial's name within its experiment: its folder's path under `results/NAME`. */
export function trialPath({ split, arm, config, task, repeat }: TrialId): string {
  return [split, arm, config, task, repeat].join("/");
}

export function trialFile(name: string, id: TrialId, ...file: string[]): string {
  return join(resultsFolder(name), trialPath(id), ...file);
}

export function setupFile(name: string, { split, arm, config }: SetupId): string {
  return join(resultsFolder(name), split, arm, config, "config.json");
}

/** Every configuration that has a folder. */
export function listSetups(name: string): SetupId[] {
  return TrialId.shape.split.options.flatMap((split) =>
    subfolders(resultsFolder(name), split).flatMap((arm) =>
      subfolders(resultsFolder(name), split, arm).map((config) => ({ split, arm, config })),
    ),
  );
}

/** Every trial that has a folder, finished or not. */
export function listTrials(name: string): TrialId[] {
  return listSetups(name).flatMap((setup) => {
    const folder = join(resultsFolder(name), setup.split, setup.arm, setup.config);
    return subfolders(folder).flatMap((task) =>
      subfolders(folder, task).flatMap((repeat) =>
        REPEAT.test(repeat) ? { ...setup, task, repeat: Number(repeat) } : [],
      ),
    );
  });
}

export function readSetup(name: string, id: SetupId): Setup {
  const file = setupFile(name, id);
  return parseStored(Setup, existsSync(file) ? parseJson(readFileSync(file, "utf8")) : undefined, file);
}

/** Empty for a trial that has not begun, and for an imported outcome. */
export function readJournal(name: string, id: TrialId): JournalEvent[] {
  const file = trialFile(name, id, "journal.jsonl");
  return eventsIn(readLines(file), file);
}

export function eventsIn(lines: unknown[], file: string): JournalEvent[] {
  return lines.map((line, index) => parseStored(JournalEvent, line, `${file}:${index + 1}`));
}

function subfolders(...path: string[]): string[] {
  const folder = join(...path);
  if (!existsSync(folder)) return [];
  const entries = readdirSync(folder, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
}
