import type { RunOptions } from "../controller/controller.ts";
import { runSplit } from "../controller/split.ts";
import { messageOf, Refusal } from "../formats/errors.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import { hasStarted, latest } from "../formats/ledger-entry.ts";
import type { Plan, Split } from "../formats/plan.ts";
import { repeatsOf, slotsOf, tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import { readLedger } from "../ledger/ledger.ts";
import { lockExperiment } from "../ledger/lock.ts";
import { recordRegrade, regradeOf } from "../ledger/plan-changes.ts";
import { planToRun } from "../ledger/plan-to-run.ts";
import { recordStart } from "../ledger/run-entries.ts";
import { readAnchoredLedger } from "../results/anchors.ts";
import { defaultSplit } from "../results/default-split.ts";
import { trialPath } from "../results/folders.ts";
import { ResultStore } from "../results/result-store.ts";
import type { Series } from "../results/trial-finder.ts";
import { TrialFinder } from "../results/trial-finder.ts";
import { amended } from "./amend.ts";
import type { ProjectOptions } from "./project.ts";
import { locate } from "./project.ts";

export interface RegradeOptions extends ProjectOptions, RunOptions {
  reason: string;
  /** By default, the split that `report` shows. */
  split?: Split;
  /** By default, all of them. */
  arms?: string[];
  tasks?: string[];
}

/** Grades stored patches again, on record, and calls no model. The old verdicts are kept. */
export async function regrade(name: string, options: RegradeOptions) {
  const experiment = locate(name, options);
  await using _lock = await lockExperiment(experiment);
  const before = readAnchoredLedger(experiment);
  const store = new ResultStore(experiment);
  const split = options.split ?? defaultSplit(before, store);
  const { plan: current, tasks } = await planToRun(experiment, split, () => true);
  const { regrade, trials } = choose(new TrialFinder(store, current, split), current, before, {
    ...options,
    split,
    name,
  });

  const ledger = recordRegrade(experiment, before, regrade, options.reason);
  const recorded = latest(ledger).plan;
  if (split === "formal" && hasStarted(ledger)) recordStart(experiment);
  const plan = split === "formal" ? recorded : { ...current, regrades: recorded.regrades };
  const series = new Map(
    seriesOf(new TrialFinder(store, plan, split), plan, ledger, split).map((one) => [one.series.key, one.series]),
  );
  const regraded = trials.map((trial) => ({
    ...trial,
    planned: (series.get(trial.key) as Series).trial(trial.task, trial.repeat),
  }));
  await runSplit(split, { ...options, store, plan, tasks, work: regraded.map(({ planned }) => planned) }).catch(
    (error) => {
      throw new Error(
        `${messageOf(error)}\nThe regrade is on record. Finish it with: swetrial run ${name} --split ${split}`,
      );
    },
  );
  const verdicts = regraded.map(({ arm, task, repeat, outcome, planned }) => ({
    arm,
    task,
    repeat,
    before: outcome,
    after: (store.results.get(trialPath(planned.id)) as Result).outcome,
  }));
  return { ...amended(experiment, readLedger(experiment)), split, verdicts };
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

function choose(
  finder: TrialFinder,
  plan: Plan,
  ledger: readonly Entry[],
  options: RegradeOptions & { split: Split; name: string },
) {
  const { split, name } = options;
  const all = seriesOf(finder, plan, ledger, split);
  const names = [...new Set(all.map(({ arm }) => arm))];
  const unknownArm = options.arms?.find((arm) => !names.includes(arm));
  if (unknownArm !== undefined)
    throw new Refusal(`No arm ${unknownArm} has patches to grade. Choose from: ${names.join(", ")}.`);
  const planned = tasksOf(plan, split);
  const unknownTask = options.tasks?.find((task) => !planned.includes(task));
  if (unknownTask !== undefined)
    throw new Refusal(`${unknownTask} is not a task of the ${split} split, or is excluded.`);

  const trials = all
    .filter(({ arm }) => options.arms?.includes(arm) ?? true)
    .flatMap(({ arm, series, repeats }) =>
      slotsOf([...new Set(options.tasks ?? planned)], repeats).flatMap(({ task, repeat }) => {
        const result = series.result(task, repeat);
        return result ? { arm, key: series.key, task, repeat, outcome: result.outcome } : [];
      }),
    );
  if (trials.length === 0) {
    throw new Refusal(
      `None of those ${split} trials has a verdict under the current plan. Get them with: swetrial run ${name} --split ${split}`,
    );
  }
  const distinct = (field: "arm" | "key" | "task") => [...new Set(trials.map((trial) => trial[field]))];
  return {
    trials,
    regrade: regradeOf(plan, { split, arms: distinct("arm"), runs: distinct("key"), tasks: distinct("task") }),
  };
}
