import { existsSync, readFileSync } from "node:fs";
import type { TrialConfig } from "../../formats/config.ts";
import { Refusal } from "../../formats/errors.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { hashText } from "../../formats/hash.ts";
import { eventsOf, type JournalEvent } from "../../formats/journal.ts";
import type { TrialId } from "../../formats/result.ts";
import { readConfigFile, trialFile, trialPath } from "../../results/folders.ts";
import { readIndex } from "../../results/results-index.ts";
import { readTrialEvents } from "../../results/trial-events.ts";
import type { TrialStory } from "../data/trial.ts";
import { storyOf } from "./story.ts";

/** From each finished trial's path to the hash that the index has of its journal. */
export type JournalHashes = ReadonlyMap<string, string | undefined>;

export function readJournalHashes(experiment: Experiment): JournalHashes {
  return new Map(readIndex(experiment).map(({ trial, files }) => [trialPath(trial), files["journal.jsonl"]]));
}

/** A journal that was edited or cannot be read is still told of, under a warning. `intact` says which it is. */
export async function readStory(experiment: Experiment, id: TrialId, hashes: JournalHashes) {
  const config = readTrialConfig(experiment, id);
  const problems = journalProblems(experiment, id, hashes);
  let events: readonly JournalEvent[] = [];
  try {
    events = await withWhatWasShown(config, readTrialEvents(experiment, id));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    problems.push(error.message);
  }
  const told = storyOf(id, config, events);
  const story: TrialStory = { ...told, warnings: [...problems, ...told.warnings] };
  return { story, intact: problems.length === 0 };
}

export function readTrialConfig(experiment: Experiment, id: TrialId): TrialConfig | null {
  const configFile = readConfigFile(experiment, id);
  return configFile.source === "agent" ? configFile.config : null;
}

function journalProblems(experiment: Experiment, id: TrialId, hashes: JournalHashes): string[] {
  const [file, due] = [trialFile(experiment, id, "journal.jsonl"), hashes.get(trialPath(id))];
  // A tuning trial may be deleted and run again, and until it ends the index has the earlier run's hash.
  if (due === undefined || !existsSync(trialFile(experiment, id, "result.json"))) return [];
  const problem = !existsSync(file) ? "is missing" : hashText(readFileSync(file, "utf8")) !== due && "was edited";
  const advice = `It does not match the index, so do not trust what follows. Run: swetrial verify ${experiment}`;
  return problem ? [`This trial's journal ${problem}. ${advice}`] : [];
}

/** Version 1 did not record clipped outputs or malformed replies. It had only built-in strategies, so a replay is safe. */
async function withWhatWasShown(config: TrialConfig | null, events: readonly JournalEvent[]) {
  if (!config || eventsOf(events, "open")[0]?.version !== 1) return events;
  return (await import("../../../worker/agents/builtin/replay.ts")).withWhatWasShown(config, events);
}
