import { DEFAULTS } from "../experiment/defaults.ts";
import { installedEditor } from "../experiment/tools.ts";
import { gradingHash, runHash, suppliedConfigFile } from "../formats/config-file.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { fingerprint } from "../formats/fingerprint.ts";
import { type Entry, isFrozen, type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { configsOf, type Plan, type Regrade, Split, tasksOf } from "../formats/plan.ts";
import { refuseUngradable } from "../tasks/dataset-checks.ts";
import { controlsGap } from "./controls.ts";
import { difference } from "./difference.ts";
import { type Draft, draftPlan } from "./draft.ts";
import { importConfigFile } from "./imported-arms.ts";
import { appendEntry, writeCopies } from "./ledger.ts";
import { refuseAmendedLooks } from "./looks.ts";
import { refuseDrift, refuseRedraw } from "./plan-to-run.ts";
import { seenElsewhere } from "./seen-elsewhere.ts";

// What a person adds to the ledger. Each function gives the ledger as it leaves it.

const MAX_REASON = 10_000;

/** Registering again only rewrites plan.md and sample.json: until the freeze, settings are edited with no record. */
export function recordRegistration(experiment: Experiment, ledger: LedgerEntry[], draft: Draft): LedgerEntry[] {
  const { plan, draw } = draft;
  if (ledger.length === 0) {
    refuseUngradableTasks(draft);
    const reason = "The experiment is registered.";
    return appendEntry(experiment, ledger, {
      kind: "register",
      reason,
      plan,
      draw,
      defaults: { ...DEFAULTS, editor: installedEditor() },
      ...seenElsewhere(experiment, plan),
    });
  }
  refuseRedraw(experiment, ledger, draft);
  if (isFrozen(ledger)) refuseDrift(experiment, latest(ledger).plan, plan);
  writeCopies(experiment, ledger);
  return ledger;
}

export async function recordFreeze(
  experiment: Experiment,
  ledger: LedgerEntry[],
  withoutControls = false,
): Promise<LedgerEntry[]> {
  const draft = await draftPlan(experiment, ledger);
  const { plan } = draft;
  if (isFrozen(ledger)) {
    refuseDrift(experiment, latest(ledger).plan, plan);
    return ledger;
  }
  refuseRedraw(experiment, ledger, draft);
  refuseNoFormalTask(plan);
  const gap = controlsGap(ledger, plan);
  if (gap && !withoutControls) {
    throw new Refusal(
      `The tasks are not proved: ${gap}. Run: swetrial controls ${experiment}\n` +
        `To go without, which the ledger records: swetrial freeze ${experiment} --without-controls`,
    );
  }
  return appendEntry(experiment, ledger, {
    kind: "freeze",
    reason: gap ? "The plan is frozen without controls." : "The plan is frozen.",
    plan,
    without_controls: gap ? true : undefined,
    ...seenElsewhere(experiment, plan),
  });
}

export interface AmendmentRequest {
  reason: string;
  repin?: boolean;
  withoutControls?: boolean;
}

export async function recordAmendment(
  experiment: Experiment,
  ledger: LedgerEntry[],
  options: AmendmentRequest,
): Promise<LedgerEntry[]> {
  const reason = checkReason(options.reason);
  const draft = await draftPlan(experiment, ledger);
  const { plan: drafted, draw } = draft;
  if (draw) refuseUngradableTasks(draft);
  const repinned = options.repin ? { ...drafted, pins: { images: {}, windows: {} } } : drafted;
  const plan = withImportsRegraded(repinned, ledger);
  const waives = options.withoutControls && isFrozen(ledger) && controlsGap(ledger, plan);
  if (difference(latest(ledger).plan, plan).length === 0 && !waives) {
    throw new Refusal(`There is nothing to amend: the plan is as the ledger has it. Edit ${experiment.file} first.`);
  }
  refuseNoFormalTask(plan);
  refuseAmendedLooks(experiment, ledger, plan);
  const without_controls = waives ? true : undefined;
  return appendEntry(experiment, ledger, {
    kind: "amend",
    reason,
    plan,
    draw,
    without_controls,
    ...seenElsewhere(experiment, plan),
  });
}

/** The stored patches that a regrade covers. */
export type RegradeChoice = Omit<Regrade, "grading" | "harness">;

/** Records that stored patches are graded again, as an amendment. It also records an upgrade, but no edit of the file. */
export function recordRegrade(experiment: Experiment, ledger: LedgerEntry[], choice: RegradeChoice, reason: string) {
  const { plan } = latest(ledger);
  const installed =
    isFrozen(ledger) && choice.split === "formal" ? fingerprint(configsOf(plan.arms)) : plan.fingerprint;
  const upgraded = withImportsRegraded({ ...plan, fingerprint: installed }, ledger);
  const amended = { ...upgraded, regrades: [...(upgraded.regrades ?? []), regradeOf(upgraded, choice)] };
  return appendEntry(experiment, ledger, { kind: "amend", reason: checkReason(reason), plan: amended });
}

/** Imported predictions keep the grading that they were imported under, until a regrade gives them the plan's. */
function withImportsRegraded(plan: Plan, ledger: readonly Entry[]): Plan {
  const gradingOf = (of: Plan) => gradingHash(suppliedConfigFile(of, "predictions", ""));
  if (gradingOf(plan) === gradingOf(latest(ledger).plan)) return plan;
  const regrades = Split.options.flatMap((split) => {
    const imports = plan.imports.filter((arm) => arm.split === split && arm.kind === "predictions");
    const runs = imports.map((arm) => `${arm.name}/${runHash(importConfigFile(ledger, arm))}`);
    return imports.length > 0
      ? regradeOf(plan, { split, arms: imports.map(({ name }) => name), runs, tasks: tasksOf(plan, split) })
      : [];
  });
  return regrades.length > 0 ? { ...plan, regrades: [...(plan.regrades ?? []), ...regrades] } : plan;
}

function regradeOf(plan: Plan, choice: RegradeChoice): Regrade {
  const { grading, harness } = suppliedConfigFile(plan, "predictions", "");
  return { ...choice, grading, harness };
}

function refuseUngradableTasks({ plan, tasks }: Draft): void {
  refuseUngradable(Split.options.flatMap((split) => tasksOf(plan, split)).flatMap((id) => tasks.get(id) ?? []));
}

function checkReason(written: string): string {
  const reason = written.trim();
  if (/[\p{L}\p{N}]/u.test(reason) && reason.length <= MAX_REASON) return reason;
  throw new Refusal(`Say with --reason why the plan changes, in at most ${MAX_REASON} characters.`);
}

function refuseNoFormalTask(plan: Plan): void {
  if (tasksOf(plan, "formal").length > 0) return;
  throw new Refusal("Every formal task is excluded, so nothing could run. Remove an exclusion, or rerun the controls.");
}
