import { readFileSync } from "node:fs";
import { locate } from "../api/project.ts";
import type { RunOptions } from "../controller/controller.ts";
import { Refusal } from "../formats/errors.ts";
import { sha256 } from "../formats/hash.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import { type ImportedArm, type Plan, Split, tasksOf } from "../formats/plan.ts";
import type { ImportedOutcome } from "../imports/outcome-table.ts";
import { readImport } from "../imports/read-import.ts";
import { importConfigFile, storeOutcomes } from "../imports/store-outcomes.ts";
import { readLedger } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordImport } from "../ledger/run-entries.ts";
import { defaultSplit } from "../report/sources/experiment.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { ResultStore } from "../results/result-store.ts";
import { someOf } from "../text/lists.ts";
import { withProgress } from "./progress-line.ts";

interface Options extends RunOptions {
  arm: string;
  split?: Split;
}

export default async function importArm(name: string, file: string, options: Options): Promise<void> {
  const { arm: armName, split: wanted, ...where } = options;
  await using _lock = await lockExperiment(locate(name, {}));
  const ledger = readAnchoredLedger(locate(name, {}));
  const store = new ResultStore(locate(name, {}));
  const read = await readImport(file);
  const outcomes = read.kind === "outcomes" ? ofOneArm(read.outcomes, armName, file) : [];
  const given = new Set(read.kind === "outcomes" ? outcomes.map(({ task }) => task) : read.patches.keys());

  const recorded = latest(ledger).plan;
  const usual = isFrozen(ledger) ? "formal" : defaultSplit(ledger, store);
  const split = splitWith(given, recorded, wanted ? [wanted] : [usual, ...Split.options], file);
  const gradesFormally = read.kind === "predictions" && split === "formal" && isFrozen(ledger);
  const { plan, tasks } = await planToRun(locate(name, {}), gradesFormally ? "formal" : "tuning");
  const arm: ImportedArm = { name: armName, split, kind: read.kind, sha256: sha256(readFileSync(file)) };
  recordImport(locate(name, {}), arm);
  const configFile = importConfigFile(readLedger(locate(name, {})), arm);

  const planned = new Set(tasksOf(recorded, split));
  if (read.kind === "outcomes") {
    storeOutcomes({ store, arm, configFile, tasks, outcomes: outcomes.filter(({ task }) => planned.has(task)) });
  } else {
    const { gradePatches } = await import("../controller/imported-patches.ts");
    const patches = new Map([...read.patches].filter(([task]) => planned.has(task)));
    await withProgress((watching) =>
      gradePatches({ store, plan, tasks, arm, configFile, patches }, { ...where, ...watching }),
    );
  }

  const absent = [...planned].filter((task) => !given.has(task));
  const imported = planned.size - absent.length;
  console.log(`Imported ${read.kind} for ${imported} of the ${planned.size} ${split} tasks, as the arm ${armName}.`);
  if (given.size > imported) console.error(`Tasks of the file that are not in that split: ${given.size - imported}.`);
  const other = split === "formal" ? "tuning" : "formal";
  if (!wanted && tasksOf(recorded, other).some((task) => given.has(task))) {
    console.error(`To import its ${other} tasks too, run this again with --split ${other}.`);
  }
  if (absent.length > 0) console.error(`The file lacks ${someOf(absent)}, so reports show the arm as unfinished.`);
  console.error(`See the results with: swetrial report ${name} --split ${split}`);
}

/** In a table of several arms, `--arm` also says which to take. */
function ofOneArm(outcomes: ImportedOutcome[], name: string, file: string): ImportedOutcome[] {
  const arms = new Set(outcomes.map(({ arm }) => arm ?? name));
  if (arms.size === 1) return outcomes;
  if (arms.has(name)) return outcomes.filter(({ arm }) => arm === name);
  throw new Refusal(`${file} holds several arms. Name one of them with --arm: ${someOf([...arms], 8)}.`);
}

function splitWith(given: Set<string>, plan: Plan, candidates: Split[], file: string): Split {
  const split = candidates.find((one) => tasksOf(plan, one).some((task) => given.has(task)));
  if (split) return split;
  const where = candidates.length === 1 ? `${candidates[0]} split` : "sample";
  throw new Refusal(`No task of ${file} is in the ${where}. Check its instance ids, such as ${[...given][0]}.`);
}
