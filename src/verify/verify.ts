import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ConfigFile, configHash, overflowed } from "../formats/config-file.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import type { LedgerEntry } from "../formats/ledger-entry.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import { difference } from "../ledger/difference.ts";
import { readLedger } from "../ledger/ledger.ts";
import { tuningPlan } from "../ledger/tuning-plan.ts";
import { checkAnchors } from "../results/anchors.ts";
import { configPath, readConfigFile, trialFile, trialPath } from "../results/folders.ts";
import { indexFile, readIndex } from "../results/results-index.ts";
import { someOf } from "../text/lists.ts";
import { checkControls } from "./controls.ts";
import { checkDataset, ledgerProblems } from "./ledger.ts";
import { AllowedTrials, formalTrials, taskProblem } from "./planned-trials.ts";
import { checkFiles } from "./trial-files.ts";

export interface Verification {
  ledger: LedgerEntry[];
  /** The finished trials that passed every check, by `trialPath`. */
  results: Map<string, Result>;
  /** Each names a place and what is wrong there. */
  problems: string[];
  /** What could not be checked, and what is still open. */
  notes: string[];
}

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
  const { tasks, problem } = await checkDataset(experiment, ledger);
  if (problem) found.problems.push(problem);
  else if (!tasks) {
    const { source } = latest(ledger).plan.dataset;
    found.notes.push(
      `${source} cannot be read on this machine. The sample was drawn again from the ledger's list of its ids; ` +
        "that list, and each trial's repository and image, were not checked.",
    );
  }
  const finished = checkFolders(experiment, index, found);
  const configFiles = checkTrials(experiment, finished, tasks, found);
  const controls = checkControls(experiment, { ...found, configFiles });
  found.problems.push(...controls.problems);
  found.notes.push(...controls.notes);
  noteOpenTrials(index, found);
  noteEditedFile(experiment, found);
  return found;
}

/** Matches the index with the folders, and gives the entries that stand. */
function checkFolders(experiment: Experiment, index: IndexEntry[], { problems, notes }: Verification): IndexEntry[] {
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
  for (const { trial } of goneFormal) problems.push(`${trialFile(experiment, trial, "result.json")} is missing`);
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
  // A first trial that failed its own checks is reported once, and not again through its rerun.
  const finished = new Set(entries.map(({ trial }) => trialPath(trial)));
  const didOverflow = (path: string) => {
    const first = results.get(path);
    return first ? overflowed(first.exit_reason) : finished.has(path);
  };

  function problemOf(entry: IndexEntry): string | undefined {
    const file = configPath(experiment, entry.trial);
    const configFile = configFiles.get(file) ?? readConfigFile(experiment, entry.trial);
    if (!configFiles.has(file) && configHash(configFile) !== entry.trial.config)
      return `${file} was edited: its hash is another`;
    configFiles.set(file, configFile);
    const checked = checkFiles(experiment, entry, configFile);
    if ("problem" in checked) return checked.problem;
    const { result, events } = checked;
    const head = heads.get(entry.ledger) as number;
    const task = configFile.dataset === records ? tasks?.get(result.task) : undefined;
    const problem =
      planned.problem(result, configFile, head, didOverflow) ??
      (task && taskProblem(task, result, events, ledger.slice(0, head + 1)));
    if (!problem) results.set(trialPath(result), result);
    return problem && `${trialFile(experiment, result)} ${problem}`;
  }

  const problems = new Set<string | undefined>();
  for (const entry of entries) {
    try {
      problems.add(problemOf(entry));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problems.add(error.message);
    }
  }
  for (const problem of problems) if (problem) found.problems.push(problem);
  return configFiles;
}

function noteOpenTrials(index: IndexEntry[], { ledger, results, notes }: Verification): void {
  if (!ledger.some(({ kind }) => kind === "start")) return;
  const open = formalTrials(latest(ledger).plan).filter(
    ({ path, after }) => !results.has(path) && (!after || overflowed(results.get(after)?.exit_reason ?? null)),
  );
  if (open.length > 0) notes.push(`The formal run is unfinished. Trials with no result yet: ${open.length}.`);
  const anchored = ledger.findLast((entry) => entry.index)?.index?.entries ?? 0;
  const loose = index.slice(anchored).filter(({ trial }) => trial.split === "formal").length;
  if (loose > 0)
    notes.push(`Formal trials that the ledger's head does not yet cover: ${loose}. A run adds them as it ends.`);
}

/** Only a note: the file is read under today's defaults, and no result rests on it. */
function noteEditedFile(experiment: Experiment, { ledger, notes }: Verification): void {
  const file = experiment.file;
  if (!isFrozen(ledger) || !existsSync(file)) return;
  const { plan } = latest(ledger);
  try {
    const changes = difference(plan, { ...tuningPlan(experiment, ledger), fingerprint: plan.fingerprint });
    if (changes.length > 0) notes.push(`${file} is not the frozen plan: ${someOf(changes.map(({ field }) => field))}.`);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notes.push(error.message);
  }
}
