import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { Refusal } from "../formats/errors.ts";
import { readText } from "../formats/input.ts";
import { isObject, parseJson } from "../formats/json.ts";
import { MAX_MEGABYTES, readJson } from "../tasks/dataset-rows.ts";
import { type ImportedFile, type ImportedOutcome, type ImportedPatch, unresolved } from "./imported.ts";
import { patchIn, refuseDuplicates } from "./predictions.ts";
import { recordsIn } from "./records.ts";

const MAX_FILES = 200_000;
const MAX_DEPTH = 8;

/** Files that cover a whole run: a leaderboard's, mini-swe-agent's or OpenHands'. */
const OUTCOME_FILES = ["per_instance_details.json", "results/results.json", "results.json"];
const PREDICTION_FILES = ["preds.json", "all_preds.jsonl", "output.jsonl"];
/** mini-swe-agent's, and SWE-agent's. */
const TRAJECTORY = /\.traj(\.json)?$/;
/** The harness writes one of these into a task's folder even where grading fails. */
const LOG_FILES = ["report.json", "run_instance.log", "patch.diff", "test_output.txt"];

type ReadFile = (file: string) => Promise<ImportedFile>;

export async function readFolder(
  folder: string,
  wanted: ImportedFile["kind"],
  readFile: ReadFile,
): Promise<ImportedFile> {
  const files = filesUnder(folder);
  const readers = [readVerdicts, readPatches];
  for (const reader of wanted === "outcomes" ? readers : readers.toReversed()) {
    const read = await reader(folder, files, readFile);
    if (read) return read;
  }
  const loose = files.filter((file) => /\.json$/i.test(file));
  if (loose.length > 0) return readLooseReports(folder, loose, readFile);
  throw new Refusal(
    `${folder} holds no report.json of the harness, no preds.json and no *.traj.json. Give a file in it.`,
  );
}

/** Links to folders are not followed. Hidden files, such as git's, are left out. */
function filesUnder(top: string): string[] {
  const files: string[] = [];
  let entries = 0;
  const walk = (folder: string, depth: number) => {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (++entries > MAX_FILES || depth > MAX_DEPTH) {
        throw new Refusal(
          `${top} is over the limit of ${MAX_FILES} files or ${MAX_DEPTH} levels. Give one run's folder.`,
        );
      }
      if (entry.name.startsWith(".")) continue;
      if (entry.isDirectory()) walk(join(folder, entry.name), depth + 1);
      else files.push(join(folder, entry.name));
    }
  };
  walk(top, 0);
  return files.sort();
}

function firstIn(folder: string, names: string[]): string | undefined {
  return names.map((name) => join(folder, name)).find(existsSync);
}

async function readPatches(folder: string, files: string[], readFile: ReadFile): Promise<ImportedFile | undefined> {
  const listed = firstIn(folder, PREDICTION_FILES);
  const paths = files.filter((file) => TRAJECTORY.test(file));
  if (listed === undefined) {
    const patches = refuseDuplicates(paths.flatMap(readTrajectory));
    return patches.length > 0 ? { kind: "predictions", patches, files: paths } : undefined;
  }
  const read = await readFile(listed);
  if (read.kind !== "predictions") return read;
  // The list is what was submitted. A trajectory adds what the task took.
  const trajectories = refuseDuplicates(paths.flatMap(readTrajectoryIfWhole));
  const byTask = new Map(trajectories.map((trajectory) => [trajectory.task, trajectory]));
  const patches = read.patches.map((patch) => {
    const { cost, steps, cause } = byTask.get(patch.task) ?? patch;
    return { ...patch, cost, steps, cause: patch.patch === "" ? cause : undefined };
  });
  return { kind: "predictions", patches, files: [listed, ...paths] };
}

function readTrajectory(file: string): (ImportedPatch & { place: string })[] {
  const records = recordsIn({ place: file, value: readJson(file), key: basename(file).replace(TRAJECTORY, "") });
  return records.flatMap(({ fields }) => patchIn(fields, file) ?? []).map((patch) => ({ ...patch, place: file }));
}

/** A run that was killed leaves half a trajectory. Its task's cost is then unknown, and its patch is still graded. */
function readTrajectoryIfWhole(file: string): ReturnType<typeof readTrajectory> {
  try {
    return readTrajectory(file);
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}

/** `run` is the folder or file that holds the run which the outcome belongs to. */
type Located = ImportedOutcome & { run: string };

async function readVerdicts(folder: string, files: string[], readFile: ReadFile): Promise<ImportedFile | undefined> {
  const listed = firstIn(folder, OUTCOME_FILES);
  if (listed !== undefined) return readFile(listed);
  const summary = join(folder, "report.json");
  if (isSummary(summary)) return readFile(summary);
  const logs = files.filter((file) => LOG_FILES.includes(basename(file)) && !isSummary(file));
  const taskFolders = [...new Set(logs.map(dirname))];
  if (taskFolders.length === 0) return undefined;
  const reports = taskFolders.map((taskFolder) => join(taskFolder, "report.json"));
  const outcomes = reports.flatMap((file) =>
    readHarnessReport(file).map((one) => ({ ...one, run: dirname(dirname(file)) })),
  );
  return {
    kind: "outcomes",
    outcomes: inArms(outcomes, folder),
    omits: { which: "no_patch" },
    files: reports.filter(existsSync),
  };
}

/** OpenHands stores the harness's summary of a whole run under the name of one task's report. */
function isSummary(file: string): boolean {
  return basename(file) === "report.json" && Array.isArray(readReport(file).resolved_ids);
}

/** Empty where the file is missing, or is not a JSON object. */
function readReport(file: string): Record<string, unknown> {
  const report = existsSync(file) ? parseJson(readText(file, MAX_MEGABYTES)) : undefined;
  return isObject(report) ? report : {};
}

/** A report that is missing or unreadable is an error, and so unresolved, as it is in the harness's own summary. */
function readHarnessReport(file: string): ImportedOutcome[] {
  const outcomes = Object.entries(readReport(file)).flatMap(([task, entry]) => {
    if (!isObject(entry) || typeof entry.resolved !== "boolean") return [];
    return { ...unresolved(task, entry.patch_is_None === true ? "no_patch" : undefined), resolved: entry.resolved };
  });
  if (outcomes.length > 0) return outcomes;
  const patch = statSync(join(dirname(file), "patch.diff"), { throwIfNoEntry: false });
  return [unresolved(basename(resolve(file, "..")), patch?.size === 0 ? "no_patch" : "error")];
}

/** Reports that were gathered under names of their own, such as ID.json. */
async function readLooseReports(folder: string, files: string[], readFile: ReadFile): Promise<ImportedFile> {
  if (files.length === 1) return readFile(files[0] as string);
  const outcomes: Located[] = [];
  for (const file of files) {
    const read = await readFile(file);
    if (read.kind !== "outcomes" || read.omits) {
      throw new Refusal(`${file} is not a report of the harness. Move it out of ${folder}, or give it alone.`);
    }
    const run = read.outcomes.length > 1 ? file.replace(/\.json$/i, "") : dirname(file);
    for (const outcome of read.outcomes) outcomes.push({ ...outcome, run });
  }
  const omits = outcomes.length === files.length ? { which: "no_patch" as const } : undefined;
  return { kind: "outcomes", outcomes: inArms(outcomes, folder), omits, files };
}

/** Where a task comes twice, the folder holds several runs, and each is an arm, named by its place. */
function inArms(outcomes: readonly Located[], folder: string): ImportedOutcome[] {
  const isOneRun = new Set(outcomes.map(({ task }) => task)).size === outcomes.length;
  const runs = new Set(outcomes.map(({ run }) => run));
  const namesDiffer = new Set([...runs].map((run) => basename(run))).size === runs.size;
  const seen = new Set<string>();
  return outcomes.map(({ run, ...outcome }) => {
    const name = namesDiffer ? basename(run) : relative(folder, run).replaceAll(sep, "-");
    const arm = outcome.arm ?? (isOneRun ? null : name);
    const key = JSON.stringify([arm, outcome.task, outcome.repeat]);
    if (seen.has(key)) throw new Refusal(`${run} holds two reports of ${outcome.task}. Keep one.`);
    seen.add(key);
    return { ...outcome, arm };
  });
}
