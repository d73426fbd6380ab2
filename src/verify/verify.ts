// This folder checks an experiment's record against itself: the ledger, the plan, the index and each trial's files.
// This file runs the checks in turn, and each of the others holds one kind.

import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ConfigFile, configHash, overflowed, runHash } from "../formats/config-file.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { eventsOf } from "../formats/journal.ts";
import { readStoredJson } from "../formats/jsonl.ts";
import { latest } from "../formats/ledger-entry.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { FromNewerRelease } from "../formats/version.ts";
import { readLedger } from "../ledger/ledger.ts";
import { checkAnchors } from "../results/anchors.ts";
import { type ConfigId, configPath, listConfigs, readConfigFile, trialFile, trialPath } from "../results/folders.ts";
import { indexFile, readIndex } from "../results/results-index.ts";
import { someOf } from "../text/lists.ts";
import { AllowedTrials, taskProblem } from "./allowed-trials.ts";
import { checkControls } from "./controls.ts";
import { checkDataset, checkStrata } from "./dataset.ts";
import { ledgerProblems } from "./ledger.ts";
import { lookProblems } from "./looks.ts";
import { noteDeletedRuns, noteEditedFile, noteOpenTrials } from "./notes.ts";
import { reuseProblem } from "./reuse.ts";
import { checkFiles } from "./trial-files.ts";
import type { Verification } from "./verification.ts";

/** Reads only the project's folder and the cache of datasets. A broken chain is a refusal, since nothing can rest on it. */
export async function checkRecord(experiment: Experiment): Promise<Verification> {
  const index = readIndex(experiment);
  const ledger = readLedger(experiment);
  checkAnchors(experiment, ledger, index);
  const found: Verification = {
    ledger,
    results: new Map(),
    problems: [...ledgerProblems(experiment, ledger)],
    notes: [],
  };
  const tasks = await checkDataset(experiment, found);
  await checkStrata(experiment, tasks, found);
  const finished = checkFolders(experiment, index, found);
  const configFiles = checkTrials(experiment, finished, tasks, found);
  found.problems.push(...idleConfigProblems(experiment, finished));
  checkControls(experiment, configFiles, found);
  found.problems.push(...lookProblems(experiment, index, found));
  noteOpenTrials(experiment, index, found);
  noteDeletedRuns(experiment, found);
  noteEditedFile(experiment, found);
  return found;
}

/** Matches the index with the folders, and gives each trial's last entry, if its result is there. */
function checkFolders(experiment: Experiment, index: IndexEntry[], found: Verification): IndexEntry[] {
  const { problems, notes } = found;
  const entries = new Map<string, IndexEntry>();
  for (const [line, entry] of index.entries()) {
    const path = trialPath(entry.trial);
    if (entries.has(path) && entry.trial.split === "formal") {
      problems.push(`${indexFile(experiment)}:${line + 1} finishes ${path} a second time`);
    }
    entries.set(path, entry);
  }
  const folder = experiment.resultsFolder;
  const files = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  const withResult = new Set(files.filter((file) => basename(file) === "result.json").map(dirname));
  for (const path of [...withResult].filter((path) => !entries.has(path))) {
    problems.push(`${join(folder, path)} is not in the index: it was added, or a run was killed as it finished it`);
  }
  const gone = [...entries.values()].filter(({ trial }) => !withResult.has(trialPath(trial)));
  const goneFormal = gone.filter(({ trial }) => trial.split === "formal");
  for (const { trial } of goneFormal)
    listFor(trial, found).push(`${trialFile(experiment, trial, "result.json")} is missing`);
  const deleted = gone.filter(({ trial }) => trial.split !== "formal").map(({ trial }) => trialPath(trial));
  if (deleted.length > 0) notes.push(`Deleted, as tuning and control trials may be: ${someOf(deleted)}.`);
  return [...entries.values()].filter(({ trial }) => withResult.has(trialPath(trial)));
}

/** Gives the configurations that it read, by `configPath`. */
function checkTrials(
  experiment: Experiment,
  entries: IndexEntry[],
  tasks: Map<string, Task> | undefined,
  found: Verification,
) {
  const { ledger, results } = found;
  const planned = new AllowedTrials(ledger);
  const heads = new Map(ledger.map(({ hash }, position) => [hash, position]));
  const configFiles = new Map<string, ConfigFile>();
  const records = latest(ledger).plan.dataset.records;
  // A first run that failed its own checks is reported once, and not again through its rerun.
  const mayHaveOverflowed = new Set<string>();
  const runPath = (trial: TrialId, run: string) => trialPath({ ...trial, config: run });
  const didOverflow = (result: Result, run: string) => mayHaveOverflowed.has(runPath(result, run));

  function problemOf(entry: IndexEntry): string | undefined {
    const file = configPath(experiment, entry.trial);
    const configFile = configFiles.get(file) ?? readConfigFile(experiment, entry.trial);
    const edited = configFiles.has(file) ? undefined : configProblem(experiment, entry.trial);
    if (edited) return edited;
    configFiles.set(file, configFile);
    const checked = checkFiles(experiment, entry, configFile);
    if ("problem" in checked || overflowed(checked.result.exit_reason)) {
      mayHaveOverflowed.add(runPath(entry.trial, runHash(configFile)));
    }
    if ("problem" in checked) return checked.problem;
    const { result, events } = checked;
    if (eventsOf(events, "restart").some(({ lost }) => lost)) {
      found.notes.push(`${trialFile(experiment, result)} was deleted before it had finished, and started again.`);
    }
    const head = heads.get(entry.ledger) ?? 0;
    const task = configFile.dataset === records ? tasks?.get(result.task) : undefined;
    const problem =
      planned.problem(result, configFile, head, didOverflow) ??
      reuseProblem(experiment, result, configFile, events) ??
      (task && taskProblem(task, result, events, ledger.slice(0, head + 1)));
    if (!problem) results.set(trialPath(result), result);
    return problem && `${trialFile(experiment, result)} ${problem}`;
  }

  const told = new Set<string>();
  for (const entry of entries) {
    const problem = orRefusal(() => problemOf(entry));
    // An edited config.json is the problem of each of its trials.
    if (!problem || told.has(problem)) continue;
    told.add(problem);
    listFor(entry.trial, found).push(problem);
  }
  return configFiles;
}

/** A configuration with no finished trial is part of the record too, and its unfinished ones will rest on it. */
function idleConfigProblems(experiment: Experiment, finished: IndexEntry[]): string[] {
  const checked = new Set(finished.map(({ trial }) => configPath(experiment, trial)));
  return listConfigs(experiment).flatMap((id) => {
    const file = configPath(experiment, id);
    return checked.has(file) || !existsSync(file) ? [] : (configProblem(experiment, id) ?? []);
  });
}

/** Hashes the file as it is stored, not what today's schema makes of it. */
function configProblem(experiment: Experiment, id: ConfigId): string | undefined {
  const file = configPath(experiment, id);
  const stored = readStoredJson(file) ?? null;
  return configHash(stored as ConfigFile) === id.config ? undefined : `${file} was edited: its hash is another`;
}

/** Where a trial's damage is reported. Excluding its task is the way on with no backup, so it is then only a note. */
function listFor({ split, task }: TrialId, { ledger, problems, notes }: Verification): string[] {
  const excluded = latest(ledger).plan.exclusions.some((exclusion) => exclusion.task === task);
  return split === "formal" && excluded ? notes : problems;
}

function orRefusal(check: () => string | undefined): string | undefined {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof FromNewerRelease) throw error;
    return error.message;
  }
}
