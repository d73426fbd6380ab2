import type { RunOptions } from "../controller/controller.ts";
import { runSplit } from "../controller/split.ts";
import { Refusal } from "../formats/errors.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { hashValue } from "../formats/hash.ts";
import { type Entry, hasStarted, latest } from "../formats/ledger-entry.ts";
import { type Plan, repeatsOf, type Split, slotsOf, tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import { readLedger } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { type RegradeChoice, recordRegrade } from "../ledger/plan-changes.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordStart } from "../ledger/run-entries.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { defaultSplit } from "../results/default-split.ts";
import { trialPath } from "../results/folders.ts";
import { ResultStore } from "../results/result-store.ts";
import { TrialFinder } from "../results/trial-finder.ts";
import { amended } from "./amend.ts";
import { withMatrices } from "./chosen-arms.ts";
import { locate, type ProjectOptions } from "./project.ts";

export interface RegradeOptions extends ProjectOptions, RunOptions {
  reason: string;
  /** By default, the split that `report` shows. */
  split?: Split;
  /** By default, all of them. */
  arms?: string[];
  tasks?: string[];
}

/**
 * Grades stored patches again, on record, and calls no model. The old verdicts are kept. If it was cut short, the same
 * call finishes it, and records no second regrade.
 */
export async function regrade(name: string, options: RegradeOptions) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  let ledger = readAnchoredLedger(experiment);
  const store = new ResultStore(experiment);
  const split = options.split ?? defaultSplit(ledger, store);
  // A regrade runs no agent, so an upgrade of the agent's code need not be amended first, as for a finished run.
  const { plan: current, tasks } = await planToRun(experiment, split, () => true);
  store.correctPrices(current);
  const arms = withMatrices(experiment, options.arms);
  const chosenUnder = (plan: Plan) => chosenTrials(store, plan, ledger, { ...options, split, arms });

  // Record the regrade before it runs, unless this call only finishes one that was cut short.
  const chosen = chosenUnder(current);
  const distinct = (field: "arm" | "run" | "task") => [...new Set(chosen.map((trial) => trial[field]))];
  const choice = { split, arms: distinct("arm"), runs: distinct("run"), tasks: distinct("task") };
  const resumes = isLastAmendment(ledger, choice, options.reason) && chosen.some(({ result }) => !result);
  options.signal?.throwIfAborted();
  if (!resumes) ledger = recordRegrade(experiment, ledger, choice, options.reason);
  if (split === "formal" && hasStarted(ledger)) recordStart(experiment);

  // With the regrade in the plan, the chosen trials lack a result, and running them grades their stored patches.
  const recorded = latest(ledger).plan;
  const plan = split === "formal" ? recorded : { ...current, regrades: recorded.regrades };
  const trials = chosenUnder(plan);
  const before = resumes ? chosenUnder({ ...current, regrades: current.regrades?.slice(0, -1) }) : chosen;
  await runSplit(split, { ...options, store, plan, tasks, work: trials.map(({ planned }) => planned) });
  const verdicts = trials.map(({ arm, task, repeat, planned, outcome }, index) => ({
    arm,
    task,
    repeat,
    before: before[index]?.outcome ?? outcome,
    after: (store.results.get(trialPath(planned.id)) as Result).outcome,
  }));
  return { ...amended(experiment, readLedger(experiment)), split, verdicts };
}

/**
 * Whether the last amendment is this very regrade. After an upgrade of swetrial, a formal regrade is recorded again, so
 * that the ledger names the code that grades it.
 */
function isLastAmendment(ledger: readonly Entry[], { split, runs, tasks }: RegradeChoice, reason: string): boolean {
  const amendment = ledger.findLast(({ kind }) => kind === "amend");
  const last = amendment?.plan.regrades?.at(-1);
  return (
    amendment?.reason === reason.trim() &&
    hashValue([last?.split, last?.runs, last?.tasks]) === hashValue([split, runs, tasks]) &&
    (split === "tuning" || latest(ledger).plan.fingerprint.code === fingerprint().code)
  );
}

/** The trials that the options name and that have ever had a verdict, each as `plan` calls for it. */
function chosenTrials(
  store: ResultStore,
  plan: Plan,
  ledger: readonly Entry[],
  options: RegradeOptions & { split: Split },
) {
  const { split } = options;
  const all = seriesOf(new TrialFinder(store, plan, split), plan, ledger, split);
  const names = [...new Set(all.map(({ arm }) => arm))];
  const unknownArm = options.arms?.find((arm) => !names.includes(arm));
  if (unknownArm !== undefined)
    throw new Refusal(`No arm ${unknownArm} has patches to grade. Choose from: ${names.join(", ")}.`);
  const ofSplit = tasksOf(plan, split);
  const unknownTask = options.tasks?.find((task) => !ofSplit.includes(task));
  if (unknownTask !== undefined)
    throw new Refusal(`${unknownTask} is not a task of the ${split} split, or is excluded.`);

  const tasks = ofSplit.filter((task) => options.tasks?.includes(task) ?? true);
  const trials = all
    .filter(({ arm }) => options.arms?.includes(arm) ?? true)
    .flatMap(({ arm, series, repeats }) =>
      slotsOf(tasks, repeats).flatMap(({ task, repeat }) => {
        const planned = { ...series.trial(task, repeat), armName: arm };
        const result = store.results.get(trialPath(planned.id));
        const outcome = (result ?? series.lastGraded(task, repeat))?.outcome;
        return outcome ? { arm, run: series.key, task, repeat, planned, result, outcome } : [];
      }),
    );
  if (trials.length > 0) return trials;
  throw new Refusal(
    `None of those ${split} trials has a verdict yet. Get them with: swetrial run ${store.experiment} --split ${split}`,
  );
}

/** Every series of the split that has patches, with its arm's name. */
function seriesOf(finder: TrialFinder, plan: Plan, ledger: readonly Entry[], split: Split) {
  const own = finder.arms.flatMap((arm) =>
    finder.ofArm(arm).flatMap((series) => (series ? { arm: arm.name, series, repeats: plan.repeats } : [])),
  );
  const imports = plan.imports.filter((arm) => arm.split === split && arm.kind === "predictions");
  return [
    ...own,
    ...imports.map((arm) => {
      const { series, imported } = finder.ofImport(ledger, arm);
      return { arm: arm.name, series, repeats: repeatsOf(arm, imported) };
    }),
  ];
}
