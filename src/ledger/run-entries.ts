import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { Fingerprint } from "../formats/fingerprint.ts";
import { hashValue } from "../formats/hash.ts";
import { hasStarted, isFrozen, type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { FolderName, findClash, NAME_RULE } from "../formats/names.ts";
import type { ImportedArm, Pins, Plan } from "../formats/plan.ts";
import type { UnfinishedTrial } from "../formats/unfinished.ts";
import { controlsConfig } from "./controls.ts";
import { mergeExclusions } from "./draft.ts";
import { appendEntry, readLedger } from "./ledger.ts";

// What a run adds to the ledger. Each function gives the ledger's head, and its caller holds the experiment's lock.

/**
 * Call it before any formal job is queued: every later amendment is post hoc. An upgrade that needed no amendment is
 * noted here, by its `fingerprint`.
 */
export function recordStart(experiment: Experiment, fingerprint?: Fingerprint): string {
  const ledger = readLedger(experiment);
  const { plan, hash } = latest(ledger);
  const last = ledger.findLast(({ kind }) => kind === "start" || kind === "freeze" || kind === "amend");
  const upgraded = fingerprint !== undefined && fingerprint.code !== plan.fingerprint.code;
  if (!isFrozen(ledger) || (last?.kind === "start" && !upgraded)) return hash;
  const goesOn =
    last?.kind === "start" ? "after an upgrade that changed nothing that it runs" : "under the amended plan";
  const reason = hasStarted(ledger) ? `The formal run goes on ${goesOn}.` : "The formal run starts.";
  const entry = { kind: "start" as const, reason, plan: { ...plan, fingerprint: fingerprint ?? plan.fingerprint } };
  return latest(appendEntry(experiment, ledger, entry)).hash;
}

/** Anchors the results in the ledger, so that no trial, finished or not, can be dropped without a trace. */
export function recordStop(experiment: Experiment, index: LedgerEntry["index"], begun: UnfinishedTrial[] = []): string {
  const ledger = readLedger(experiment);
  const { plan, hash } = latest(ledger);
  const last = ledger.findLast(({ kind }) => kind === "stop");
  if (last?.index?.head === index?.head && hashValue(last?.unfinished ?? []) === hashValue(begun)) return hash;
  const reason = `The results index holds ${index?.entries ?? 0} trials.`;
  const unfinished = begun.length > 0 ? begun : undefined;
  return latest(appendEntry(experiment, ledger, { kind: "stop", reason, plan, index, unfinished })).hash;
}

/** Adds the pins that are not yet known. Only `amend --repin` removes one. */
export function recordPins(experiment: Experiment, pins: Pins): string {
  const ledger = readLedger(experiment);
  const { plan, hash } = latest(ledger);
  const known = plan.pins;
  const pinned = { images: { ...pins.images, ...known.images }, windows: { ...pins.windows, ...known.windows } };
  if (hashValue(pinned) === hashValue(known)) return hash;
  const reason = "Images and context windows are pinned at their first use.";
  return latest(appendEntry(experiment, ledger, { kind: "pin", reason, plan: { ...plan, pins: pinned } })).hash;
}

export interface ControlsRound {
  /** The plan that the controls ran under, from `planToRun`. */
  plan: Plan;
  origin: string;
  skipped?: string[];
  /** The tasks that failed. */
  exclusions: Plan["exclusions"];
}

/** Once the plan is frozen, failures are recorded, but only an amendment changes the exclusions. */
export function recordControls(experiment: Experiment, round: ControlsRound): string {
  const ledger = readLedger(experiment);
  const { plan } = latest(ledger);
  const { origin, exclusions: failed } = round;
  const failedBefore = ledger.findLast(({ controls }) => controls)?.controls?.exclusions ?? [];
  const byHand = plan.exclusions.filter((own) => !failedBefore.some((old) => hashValue(old) === hashValue(own)));
  const exclusions = isFrozen(ledger) ? plan.exclusions : mergeExclusions([...failed, ...byHand]);
  const entry = {
    kind: "controls" as const,
    reason: `Tasks that failed their controls: ${failed.length}.`,
    plan: { ...plan, exclusions },
    controls: {
      origin,
      config: controlsConfig(round.plan, origin),
      grader: round.plan.fingerprint.parts?.grader,
      skipped: round.skipped?.length ? round.skipped : undefined,
      exclusions: failed,
    },
  };
  return latest(appendEntry(experiment, ledger, entry)).hash;
}

/** Importing the same file again changes nothing. A formal arm's file can be added to, but not replaced. */
export function recordImport(experiment: Experiment, arm: ImportedArm): string {
  const ledger = readLedger(experiment);
  const { plan, hash } = latest(ledger);
  if (!FolderName.safeParse(arm.name).success) throw new Refusal(`The arm "${arm.name}" ${NAME_RULE}.`);
  const own = ledger.flatMap((entry) => entry.plan.arms.map((known) => known.name));
  const imported = plan.imports.map((known) => known.name).filter((known) => known !== arm.name);
  const taken = [...own, ...imported].find((known) => findClash([known, arm.name]));
  if (taken) throw new Refusal(`${experiment} has or had an arm named ${taken}. Choose another name with --arm.`);

  const earlier = plan.imports.find((known) => known.name === arm.name && known.split === arm.split);
  if (hashValue(earlier ?? null) === hashValue(arm)) return hash;
  if (earlier?.split === "formal" && earlier.sha256 !== arm.sha256) {
    throw new Refusal(`The formal arm ${arm.name} was imported from another file. Choose another name with --arm.`);
  }
  const imports = [...plan.imports.filter((known) => known !== earlier), arm];
  const reason = `The ${arm.split} ${arm.kind} of ${arm.name} are imported.`;
  return latest(appendEntry(experiment, ledger, { kind: "import", reason, plan: { ...plan, imports } })).hash;
}
