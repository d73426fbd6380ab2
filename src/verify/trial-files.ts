import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type ConfigFile, pricesOf } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashText } from "../formats/hash.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { hashTextFile, parseStored, readStoredJson } from "../formats/jsonl.ts";
import { Result, summarize } from "../formats/result.ts";
import { costDue, isAnswered, NO_SPEND, spendAfter } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { FromNewerRelease, refuseNewer } from "../formats/version.ts";
import { readJournal, trialFile, trialPath } from "../results/folders.ts";
import { filesOf } from "../results/result-store.ts";

type CheckedFiles = { problem: string } | { result: Result; events: JournalEvent[] };

/** Checks one finished trial's files against the index, and against each other. */
export function checkFiles(experiment: Experiment, entry: IndexEntry, configFile: ConfigFile): CheckedFiles {
  const folder = trialFile(experiment, entry.trial);
  const at = (file: string, problem: string) => ({ problem: `${join(folder, file)} ${problem}` });
  const found = hashFolder(folder);
  const read = (file: string) => (found.has(file) ? readStoredJson(join(folder, file)) : undefined);
  const stored = read("result.json");
  refuseNewer(stored, join(folder, "result.json"));
  const hashes = new Map(Object.entries(entry.files));
  for (const file of new Set(["result.json", ...hashes.keys(), ...found.keys()])) {
    if (!found.has(file)) return at(file, "is missing");
    if (!hashes.has(file)) return at(file, "was added: the index does not list it");
    if (found.get(file) === hashes.get(file)) continue;
    if (file === "journal.jsonl") refuseNewerJournal(experiment, entry.trial);
    return at(file, "was edited: it does not match the index");
  }

  const result = parseStored(Result, stored, join(folder, "result.json"));
  if (trialPath(result) !== trialPath(entry.trial)) return at("result.json", `belongs to ${trialPath(result)}`);
  if (result.code !== entry.code) return at("result.json", "names other code than the index");
  if (configFile.source === "outcomes") return { result, events: [] };

  const events = readJournal(experiment, entry.trial);
  const summary = summarize(events);
  if (!summary) return at("journal.jsonl", "is missing, or has no verdict");
  const problem = journalProblem(events, entry, configFile);
  if (problem) return at("journal.jsonl", problem);
  const differing = firstDifference(stored, summary);
  if (differing) return at("result.json", `has a value of ${differing} that its journal does not give`);
  for (const [file, text] of filesOf(result, events)) {
    const same = file === "result.json" || hashes.get(file) === hashText(text);
    if (!same) return at(file, "is not what the journal holds");
  }
  const report = read("grading/report.json") as Record<string, { resolved?: unknown }> | null | undefined;
  if ((report?.[result.task]?.resolved === true) !== result.resolved) {
    return at("grading/report.json", "is missing, or does not give the trial's verdict");
  }
  return { result, events };
}

function refuseNewerJournal(experiment: Experiment, trial: TrialId): void {
  try {
    readJournal(experiment, trial);
  } catch (error) {
    if (error instanceof FromNewerRelease) throw error;
  }
}

/** Hidden files are left out, since file managers and editors make them. */
function hashFolder(folder: string): Map<string, string> {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile() && !entry.name.startsWith("."));
  const paths = files.map((file) => join(file.parentPath, file.name));
  return new Map(paths.map((path) => [relative(folder, path), hashTextFile(path)]));
}

function journalProblem(events: JournalEvent[], entry: IndexEntry, configFile: ConfigFile): string | undefined {
  const [first] = events;
  if (first?.type !== "open" || first.trial !== trialPath(entry.trial)) return "is another trial's";
  if (eventsOf(events, "exit").length > 1 || eventsOf(events, "verdict").length > 1) return "ends more than once";
  if (!isDeepStrictEqual(events.reduce(spendAfter, NO_SPEND), entry.spend)) return "does not give the index's spend";
  const prices = pricesOf(configFile);
  const mispriced = events.filter(isAnswered).some((event) => {
    const { cost } = event;
    if (cost === undefined) return false;
    const due = costDue(event, prices);
    return due === null || cost === null ? due !== cost : Math.abs(due - cost) > 1e-9;
  });
  return mispriced ? "has a call whose cost does not follow from its usage and the plan's prices" : undefined;
}

/** The path of the first field that differs. One that `stored` lacks was added by a later release, and is skipped. */
export function firstDifference(stored: unknown, due: unknown): string | undefined {
  for (const [key, value] of Object.entries(due as object)) {
    const own = (stored as Record<string, unknown>)[key];
    if (own === undefined || isDeepStrictEqual(own, value)) continue;
    if (!own || !value || typeof value !== "object" || Array.isArray(value)) return key;
    const inner = firstDifference(own, value);
    if (inner) return `${key}.${inner}`;
  }
  return undefined;
}
