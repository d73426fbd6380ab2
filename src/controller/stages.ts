import { latest } from "../formats/ledger-entry.ts";
import { describeLook, inWords } from "../ledger/design-words.ts";
import { appendEntry, readLedger } from "../ledger/ledger.ts";
import { Looks } from "../ledger/looks.ts";
import { folderOf } from "../ledger/renames.ts";
import { decideLook } from "../looks/decide.ts";
import { anchorResults } from "../results/anchors.ts";
import { plannedTrials, splitByResult } from "../results/planned-trials.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import { counted } from "../text/figures.ts";
import type { Assignment } from "./controller.ts";
import { runSplit } from "./split.ts";

type StagedRun = Omit<Assignment, "keepPins">;

/**
 * Runs a formal split with planned looks: a look's tasks, then the look, and so on. No trial past a look is queued
 * before it is decided, and the ledger alone says where a resumed run is.
 */
export async function runInStages(run: StagedRun): Promise<void> {
  const { store, plan } = run;
  for (;;) {
    const looks = Looks.of(readLedger(store.experiment)) as Looks;
    const left = run.work.filter(({ id }) => !looks.leavesOut(id.arm, id.task));
    const { next } = looks;
    if (next === undefined) return runStage(run, left, left);
    const isDue = ({ id }: PlannedTrial) => looks.isWithin(next, id.task);
    await runStage(run, left.filter(isDue), left);

    const needed = plannedTrials(store, plan, "formal").filter(
      (trial) => isDue(trial) && looks.holdsBack(trial.id.arm),
    );
    const { pending } = splitByResult(store, needed);
    if (pending.length > 0) {
      const free = left.filter(({ id }) => !looks.holdsBack(id.arm));
      await runStage(run, free, free);
      if (splitByResult(store, left).pending.length === 0) return;
      throw waitingFor(run, next, pending);
    }
    const text = takeLook(store);
    run.onEvent?.({ type: "note", text });
  }
}

/** Records the next look, and gives the sentence that says what it found. The caller holds the lock. */
export function takeLook(store: ResultStore): string {
  anchorResults(store);
  const ledger = readLedger(store.experiment);
  const looks = Looks.of(ledger) as Looks;
  const look = decideLook(store, ledger, looks);
  const reason = describeLook(look, looks.sizes);
  appendEntry(store.experiment, ledger, { kind: "look", reason, plan: latest(ledger).plan, look });
  return reason;
}

/** Progress is told against `all` that may still run, so that it does not seem to end at every look. */
async function runStage(run: StagedRun, work: PlannedTrial[], all: PlannedTrial[]): Promise<void> {
  if (splitByResult(run.store, work).pending.length === 0) return anchorResults(run.store);
  const later = all.length - work.length;
  await runSplit("formal", {
    ...run,
    // What earlier stages pinned holds for this one.
    plan: { ...run.plan, pins: latest(readLedger(run.store.experiment)).plan.pins },
    work,
    onEvent: (event) =>
      run.onEvent?.(
        event.type === "progress" ? { ...event, tally: { ...event.tally, total: event.tally.total + later } } : event,
      ),
  });
}

/** Only a run of some of the arms can leave a look's trials undone without failing. */
function waitingFor({ plan }: StagedRun, look: number, pending: PlannedTrial[]): Error {
  const behind = plan.arms.filter((arm) => pending.some(({ id }) => id.arm === folderOf(arm))).map(({ name }) => name);
  return new Error(
    `The run has reached look ${look}, which also needs ${counted(pending.length, "trial")} of ${inWords(behind)}, ` +
      "and nothing is spent past a look before it is decided. Run those arms, or leave out --arm.",
  );
}
