import { workersOf } from "../controller/workers-of.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Plan, Split } from "../formats/plan.ts";
import type { Spend } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { readLedger } from "../ledger/ledger.ts";
import { isLocked } from "../ledger/lock.ts";
import { Looks } from "../ledger/looks.ts";
import { folderOf } from "../ledger/renames.ts";
import { settingsInForce, tuningPlan } from "../ledger/tuning-plan.ts";
import type { WorkerInfo } from "../queue/workers.ts";
import { triesSource } from "../report/sources/tries.ts";
import { trialPath } from "../results/folders.ts";
import { plannedTrials, splitByResult } from "../results/planned-trials.ts";
import { ResultStore } from "../results/result-store.ts";
import { locate, type ProjectOptions } from "./project.ts";

export interface ArmProgress {
  /** `try` only until the experiment is registered. */
  split: Split | "try";
  arm: string;
  total: number;
  done: number;
  /** Trials that a worker has taken up, and that have no result yet. */
  begun: number;
  /** The cause, for each of those that a fault has stopped. */
  faults: string[];
  /** The planned look that stopped the arm early. */
  stoppedAt?: number;
}

export interface Status {
  registered: boolean;
  frozen: boolean;
  /** A command is at work on the experiment. */
  running: boolean;
  progress: ArmProgress[];
  spend: Spend;
  budget: number | null;
  workers: WorkerInfo[];
}

/** Progress, spend and workers, as they stand. `redis` is a fleet's. Writes nothing. */
export async function status(name: string, options: ProjectOptions & { redis?: string } = {}): Promise<Status> {
  const experiment = locate(name, options);
  const store = new ResultStore(experiment);
  // First, since it brings the store's spend up to the plan's prices.
  const ofPlan = planStatus(store);
  return {
    ...ofPlan,
    running: isLocked(experiment),
    spend: store.spend(),
    workers: await workersOf(experiment, options.redis),
  };
}

function planStatus(store: ResultStore): Pick<Status, "registered" | "frozen" | "progress" | "budget"> {
  const { experiment } = store;
  const tries = triesSource(experiment);
  if (tries) {
    const progress = tries.rows.map(({ name, tasks, idsOf }) => {
      const ids = tasks.flatMap((task) => idsOf(task, 1));
      const pending = ids.filter((id) => !store.results.has(trialPath(id)));
      return { split: "try" as const, arm: name, ...countTrials(store, ids.length - pending.length, pending) };
    });
    const settings = settingsInForce(experiment, []);
    store.correctPrices(settings);
    return { registered: false, frozen: false, progress, budget: settings.budget };
  }
  const ledger = readLedger(experiment);
  const frozen = isFrozen(ledger);
  const draft = tuningPlan(experiment, ledger);
  const plan = frozen ? latest(ledger).plan : draft;
  store.correctPrices(plan);
  const progress = [...progressOf(store, draft, "tuning"), ...progressOf(store, plan, "formal", Looks.of(ledger))];
  return { registered: true, frozen, progress, budget: plan.budget };
}

function progressOf(store: ResultStore, plan: Plan, split: Split, looks?: Looks): ArmProgress[] {
  const all = plan.arms.map((arm) => {
    const { results, pending } = splitByResult(store, plannedTrials(store, plan, split, [arm.name]));
    const ids = pending.map(({ id }) => id);
    const stoppedAt = looks?.stoppedAt(folderOf(arm));
    return { split, arm: arm.name, ...countTrials(store, results.length, ids), stoppedAt };
  });
  return all.filter(({ total }) => total > 0);
}

function countTrials(store: ResultStore, done: number, pending: TrialId[]) {
  // Every open trial's journal has one event before any worker takes it.
  const begun = pending.map((id) => store.summaryOf(id)).filter(({ events, damage }) => events > 1 || damage);
  const faults = begun.flatMap(({ damage, fault }) => damage ?? fault ?? []);
  return { total: done + pending.length, done, begun: begun.length, faults };
}
