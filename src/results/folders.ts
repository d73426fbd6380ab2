import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { ConfigFile } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import { JournalEvent, withoutFileContents } from "../formats/journal.ts";
import { eachLine, parseStored, readStoredJson } from "../formats/jsonl.ts";
import { TrialId } from "../formats/trial-id.ts";

const REPEAT = /^[1-9]\d*$/;

export type ConfigId = Pick<TrialId, "split" | "arm" | "config">;

/** A trial's name within its experiment: its folder's path under `results/NAME`. */
export function trialPath({ split, arm, config, task, repeat }: TrialId): string {
  return [split, arm, config, task, repeat].join("/");
}

export function trialFile(experiment: Experiment, id: TrialId, ...file: string[]): string {
  return join(experiment.resultsFolder, trialPath(id), ...file);
}

export function configPath(experiment: Experiment, { split, arm, config }: ConfigId): string {
  return join(experiment.resultsFolder, split, arm, config, "config.json");
}

/** Every configuration that has a folder. */
export function listConfigs(experiment: Experiment): ConfigId[] {
  return TrialId.shape.split.options.flatMap((split) =>
    subfolders(experiment.resultsFolder, split).flatMap((arm) =>
      subfolders(experiment.resultsFolder, split, arm).map((config) => ({ split, arm, config })),
    ),
  );
}

/** Every trial that has a folder, finished or not. */
export function listTrials(experiment: Experiment): TrialId[] {
  return listConfigs(experiment).flatMap((configFile) => {
    const folder = join(experiment.resultsFolder, configFile.split, configFile.arm, configFile.config);
    return subfolders(folder).flatMap((task) =>
      subfolders(folder, task).flatMap((repeat) =>
        REPEAT.test(repeat) ? { ...configFile, task, repeat: Number(repeat) } : [],
      ),
    );
  });
}

export function readConfigFile(experiment: Experiment, id: ConfigId): ConfigFile {
  const file = configPath(experiment, id);
  return parseStored(ConfigFile, readStoredJson(file), file);
}

/** A journal as it is stored, an event at a time. Empty for a trial that has not begun, and for an imported outcome. */
export function* eachEvent(experiment: Experiment, id: TrialId): Generator<JournalEvent> {
  const file = trialFile(experiment, id, "journal.jsonl");
  let line = 0;
  for (const value of eachLine(file)) yield parseStored(JournalEvent, value, `${file}:${++line}`);
}

/** A whole journal, without the contents of the agent's files, which only a resume needs. */
export function readJournal(experiment: Experiment, id: TrialId): JournalEvent[] {
  return Array.from(eachEvent(experiment, id), withoutFileContents);
}

function subfolders(...path: string[]): string[] {
  const folder = join(...path);
  if (!existsSync(folder)) return [];
  const entries = readdirSync(folder, { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
}
