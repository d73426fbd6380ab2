import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { type Entry, isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Plan, Split } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import { controlsGap, controlsWaived } from "./controls.ts";
import { describeChanges, difference } from "./difference.ts";
import { type Draft, draftPlan } from "./draft.ts";
import { readLedger } from "./ledger.ts";
import { forTuning } from "./tuning-plan.ts";

/** The plan that a run may use, and the sampled tasks. Writes nothing. */
export async function planToRun(
  experiment: Experiment,
  split: Split | "controls",
  hasNothingToRun: (frozen: Plan) => boolean = () => false,
): Promise<{ plan: Plan; tasks: Map<string, Task> }> {
  const ledger = readLedger(experiment);
  const recorded = latest(ledger).plan;
  if (split === "formal" && !isFrozen(ledger)) {
    throw new Refusal(`The formal split runs only under a frozen plan. Freeze it with: swetrial freeze ${experiment}`);
  }
  const draft = await draftPlan(experiment, ledger);
  if (split !== "formal") {
    refuseRedraw(experiment, ledger, draft);
    const { budget, exclusions } = isFrozen(ledger) ? recorded : draft.plan;
    const plan = { ...draft.plan, exclusions, budget };
    refuseUnpriced(plan);
    return { plan: forTuning(plan, ledger), tasks: draft.tasks };
  }
  refuseDrift(experiment, recorded, { ...draft.plan, fingerprint: recorded.fingerprint });
  // A run that is finished stays so under any later release.
  if (hasNothingToRun(recorded)) return { plan: recorded, tasks: draft.tasks };
  refuseDrift(experiment, recorded, draft.plan);
  const gap = controlsGap(ledger, recorded);
  if (gap && !controlsWaived(ledger)) {
    throw new Refusal(
      `The tasks are not proved: ${gap}. Run: swetrial controls ${experiment}\n` +
        `To go without, record that: swetrial amend ${experiment} --without-controls --reason "..."`,
    );
  }
  return { plan: { ...recorded, fingerprint: draft.plan.fingerprint }, tasks: draft.tasks };
}

export function refuseDrift(experiment: Experiment, frozen: Plan, now: Plan): void {
  const changes = difference(frozen, now);
  if (changes.length === 0) return;
  const upgraded = changes.every(({ field }) => field.startsWith("fingerprint."));
  const fix = upgraded
    ? `This swetrial runs trials otherwise than the one that froze it. Go back to ${frozen.fingerprint.release}, ` +
      `or keep every finished trial and go on with: swetrial amend ${experiment} --reason "Upgrade swetrial"`
    : undoOrAmend(experiment);
  throw new Refusal(`This is no longer the frozen plan:\n${describeChanges(changes)}\n${fix}`);
}

/** The dataset and the sample are fixed from `register` on. */
export function refuseRedraw(experiment: Experiment, ledger: readonly Entry[], draft: Draft): void {
  const recorded = latest(ledger).plan;
  const changes = difference(recorded, { ...recorded, dataset: draft.plan.dataset, sample: draft.plan.sample });
  if (changes.length === 0) return;
  throw new Refusal(
    `The dataset or sample is not as registered:\n${describeChanges(changes)}\n${undoOrAmend(experiment)}`,
  );
}

/** The frozen budget holds for tuning too, even where the file no longer has one. */
export function refuseUnpriced({ budget, arms }: Plan): void {
  const unpriced = budget !== null && arms.find(({ config }) => !config.model.prices);
  if (unpriced) throw new Refusal(`The frozen budget cannot be held: ${unpriced.name} has no model.prices. Add them.`);
}

function undoOrAmend(experiment: Experiment): string {
  return `Undo the change, or record it with: swetrial amend ${experiment} --reason "..."`;
}
