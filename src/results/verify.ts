import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { difference } from "../plan/difference.ts";
import { isFrozen, latest } from "../plan/entry.ts";
import { experimentPath } from "../plan/experiment-file.ts";
import { someOf } from "../plan/input.ts";
import { type LedgerEntry, readLedger } from "../plan/ledger.ts";
import { configHash, overflowed, type Setup } from "../plan/setup.ts";
import { tuningPlan } from "../plan/tuning.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Task } from "../protocol/task.ts";
import { readSetup, resultsFolder, setupFile, trialFile, trialPath } from "./folders.ts";
import { type IndexEntry, indexFile, readIndex } from "./index.ts";
import type { Result } from "./result.ts";
import { checkAnchors } from "./verify-anchors.ts";
import { checkControls } from "./verify-controls.ts";
import { checkFiles } from "./verify-files.ts";
import { checkDataset, ledgerProblems } from "./verify-ledger.ts";
import { formalTrials, PlannedTrials, taskProblem } from "./verify-plan.ts";

export interface Verification {
  ledger: LedgerEntry[];
  /** The finished trials that passed every check, by `trialPath`. */
  results: Map<string, Result>;
  /** Each names a place and what is wrong there. */
  problems: string[];
  /** What could not be checked, and what is still open. */
  notes: string[];
}

/** Reads only the current folder and the cache of datasets. A broken chain is a refusal, since nothing can rest on it. */
export async function verify(name: string): Promise<Verification> {
  const index = readIndex(name);
  const ledger = readLedger(name);
  checkAnchors(name, ledger, index);
  const found: Verification = { ledger, results: new Map(), problems: [...ledgerProblems(name, ledger)], notes: [] };
  const { tasks, problem } = await checkDataset(ledger);
  if (problem) found.problems.push(problem);
  else if (!tasks) {
    const { source } = latest(ledger).plan.dataset;
    found.notes.push(
      `${source} cannot be read on this machine. The sample was drawn again from the ledger's list of its ids; ` +
        "that list, and each trial's repository and image, were not checked.",
    );
  }
  const finished = checkFolders(name, index, found);
  const setups = checkTrials(name, finished, tasks, found);
  const controls = checkControls(name, { ...found, setups });
  found.problems.push(...controls.problems);
  found.notes.push(...controls.notes);
  noteOpenTrials(index, found);
  noteEditedFile(name, found);
  return found;
}

/** Matches the index with the folders, and gives the entries that stand. */
function checkFolders(name: string, index: IndexEntry[], { problems, notes }: Verification): IndexEntry[] {
  const entries = new Map<string, IndexEntry>();
  for (const [line, entry] of index.entries()) {
    const path = trialPath(entry.trial);
    if (entries.has(path) && entry.trial.split === "formal") {
      problems.push(`${indexFile(name)}:${line + 1} finishes ${path} a second time`);
    }
    entries.set(path, entry);
  }
  const folder = resultsFolder(name);
  const files = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  const withResult = new Set(files.filter((file) => basename(file) === "result.json").map(dirname));
  for (const path of [...withResult].filter((path) => !entries.has(path))) {
    problems.push(`${join(folder, path)} is not in the index: it was added, or a run was killed as it finished it`);
  }
  const gone = [...entries.values()].filter(({ trial }) => !withResult.has(trialPath(trial)));
  const goneFormal = gone.filter(({ trial }) => trial.split === "formal");
  for (const { trial } of goneFormal) problems.push(`${trialFile(name, trial, "result.json")} is missing`);
  const deleted = gone.filter(({ trial }) => trial.split !== "formal").map(({ trial }) => trialPath(trial));
  if (deleted.length > 0) notes.push(`Deleted, as tuning and control trials may be: ${someOf(deleted)}.`);
  return [...entries.values()].filter(({ trial }) => withResult.has(trialPath(trial)));
}

/** Gives the configurations that it read, by `setupFile`. */
function checkTrials(name: string, entries: IndexEntry[], tasks: Map<string, Task> | undefined, found: Verification) {
  const { ledger, results } = found;
  const planned = new PlannedTrials(ledger);
  const heads = new Map(ledger.map(({ hash }, position) => [hash, position]));
  const setups = new Map<string, Setup>();
  const records = latest(ledger).plan.dataset.records;
  // A first trial that failed its own checks is reported once, and not again through its rerun.
  const finished = new Set(entries.map(({ trial }) => trialPath(trial)));
  const didOverflow = (path: string) => {
    const first = results.get(path);
    return first ? overflowed(first.exit_reason) : finished.has(path);
  };

  function problemOf(entry: IndexEntry): string | undefined {
    const file = setupFile(name, entry.trial);
    const setup = setups.get(file) ?? readSetup(name, entry.trial);
    if (!setups.has(file) && configHash(setup) !== entry.trial.config) return `${file} was edited: its hash is another`;
    setups.set(file, setup);
    const checked = checkFiles(name, entry, setup);
    if ("problem" in checked) return checked.problem;
    const { result, events } = checked;
    const head = heads.get(entry.ledger) as number;
    const task = setup.dataset === records ? tasks?.get(result.task) : undefined;
    const problem =
      planned.problem(result, setup, head, didOverflow) ??
      (task && taskProblem(task, result, events, ledger.slice(0, head + 1)));
    if (!problem) results.set(trialPath(result), result);
    return problem && `${trialFile(name, result)} ${problem}`;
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
  return setups;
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
function noteEditedFile(name: string, { ledger, notes }: Verification): void {
  const file = experimentPath(name);
  if (!isFrozen(ledger) || !existsSync(file)) return;
  const { plan } = latest(ledger);
  try {
    const changes = difference(plan, { ...tuningPlan(name, ledger), fingerprint: plan.fingerprint });
    if (changes.length > 0) notes.push(`${file} is not the frozen plan: ${someOf(changes.map(({ field }) => field))}.`);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notes.push(error.message);
  }
}
