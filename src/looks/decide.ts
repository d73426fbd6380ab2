import { differencesOf, sharedTasks } from "../analysis/comparisons.ts";
import { pairsOf } from "../analysis/differences.ts";
import { familyOf, judge, type Levels, levelsAt, ordinaryPValues, type PlannedLook } from "../analysis/looks.ts";
import { missingOf, type Sample, trialOf, withOverflowReruns } from "../analysis/trials.ts";
import { type Entry, latest } from "../formats/ledger-entry.ts";
import { isSettled, type Look, type LookTest } from "../formats/look.ts";
import { type Comparison, type Plan, repeatsOf, slotsOf, tasksOf } from "../formats/plan.ts";
import { involves, isSamePair, type Looks } from "../ledger/looks.ts";
import { folderOf } from "../ledger/renames.ts";
import { type Finished, type Series, TrialFinder } from "../results/trial-finder.ts";

// Decides a planned look from stored results. The run records what it gives, and `verify` checks the record by it.
// The schedule and the looks taken are in ledger/looks.ts, and the statistics in analysis/looks.ts.

/** An arm's trials on a look's tasks, by its registered name, where they are complete. */
type Samples = (arm: string) => Sample | undefined;

export function plannedLook(looks: Looks, number: number): PlannedLook {
  return { number, sizes: looks.sizes, family: familyOf(looks.comparisons), tasks: looks.tasksAt(number) };
}

/**
 * The look that follows those in the ledger. It depends only on the ledger and on the verdicts of its own tasks, so
 * a run decides it the same way whenever it gets there, and `verify` can decide it again.
 */
export function decideLook(store: Finished, ledger: readonly Entry[], looks: Looks): Look {
  const look = plannedLook(looks, looks.taken.length + 1);
  const levels = levelsAt(look);
  const registered = samplesOf(store, ledger, looks.plan, look);
  const amended = samplesOf(store, ledger, latest(ledger).plan, look);
  const tests = looks.open.flatMap((comparison): LookTest | [] => {
    const asRegistered = testAt(comparison, registered, levels);
    if (asRegistered) return asRegistered;
    const asAmended = testAt(comparison, amended, levels);
    return asAmended ? { ...asAmended, post_hoc: true } : [];
  });
  const stillOpen = looks.open.filter((pair) => !tests.some((test) => isSamePair(test, pair) && isSettled(test)));
  const stops = (arm: string) => looks.holdsBack(arm) && !stillOpen.some((pair) => involves(pair, arm));
  const isLast = look.number === looks.sizes.length;
  const stopped = isLast ? [] : looks.plan.arms.map(({ name }) => name).filter(stops);
  return { number: look.number, tasks: look.tasks.length, tests, stopped };
}

function testAt(comparison: Comparison, samples: Samples, levels: Levels): LookTest | undefined {
  const [arm, baseline] = [samples(comparison.arm), samples(comparison.baseline)];
  if (!arm || !baseline) return undefined;
  const differences = differencesOf(arm, baseline, sharedTasks(arm, baseline, undefined));
  const { tasks, onlyArm, onlyBaseline } = pairsOf(differences.values);
  const ordinary = ordinaryPValues(differences, comparison.margin);
  return {
    arm: comparison.arm,
    baseline: comparison.baseline,
    tasks,
    only_arm: onlyArm,
    only_baseline: onlyBaseline,
    ...ordinary,
    level: levels.level,
    margin_level: comparison.margin === null ? null : levels.margin_level,
    ...judge(ordinary, levels),
  };
}

function samplesOf(store: Finished, ledger: readonly Entry[], plan: Plan, look: PlannedLook): Samples {
  const finder = new TrialFinder(store, plan, "formal");
  const inLook = new Set(look.tasks);
  const tasks = tasksOf(plan, "formal").filter((task) => inLook.has(task));
  const complete = (repeats: number, first: Series, reruns?: Series) => {
    const trialsOf = (series: Series) =>
      slotsOf(tasks, repeats)
        .flatMap(({ task, repeat }) => series.result(task, repeat) ?? [])
        .map(({ task, repeat, resolved, exit_reason }) => trialOf({ task, repeat, resolved, exit_reason }));
    const sample = {
      tasks,
      repeats,
      trials: reruns ? withOverflowReruns(trialsOf(first), trialsOf(reruns)) : trialsOf(first),
    };
    return missingOf(sample) === 0 ? sample : undefined;
  };
  return (name) => {
    const own = plan.arms.find((arm) => folderOf(arm) === name);
    if (own) return complete(plan.repeats, ...finder.ofArm(own));
    const arm = plan.imports.find((imported) => imported.name === name && imported.split === "formal");
    if (!arm) return undefined;
    const { series, imported } = finder.ofImport(ledger, arm);
    return complete(repeatsOf(arm, imported), series);
  };
}
