import { workersOf } from "../controller/workers-of.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Plan, Split } from "../formats/plan.ts";
import type { Spend } from "../formats/spend.ts";
import { readLedger } from "../ledger/ledger.ts";
import { isLocked } from "../ledger/lock.ts";
import { Looks } from "../ledger/looks.ts";
import { folderOf } from "../ledger/renames.ts";
import { tuningPlan } from "../ledger/tuning-plan.ts";
import type { WorkerInfo } from "../queue/workers.ts";
import { plannedTrials, splitByResult } from "../results/planned-trials.ts";
import { ResultStore } from "../results/result-store.ts";
import { locate, type ProjectOptions } from "./project.ts";

export interface ArmProgress {
  split: Split;
  arm: string;
  total: number;
  done: number;
  /** Trials that a worker has taken up, and that have no result yet. */
  begun: number;
  /** What stopped each of those that a fault stopped. */
  faults: string[];
  /** The planned look that stopped the arm early. */
  stoppedAt?: number;
}

export interface Status {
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
  const ledger = readLedger(experiment);
  const frozen = isFrozen(ledger);
  const draft = tuningPlan(experiment, ledger);
  const plan = frozen ? latest(ledger).plan : draft;
  const store = new ResultStore(experiment);
  return {
    frozen,
    running: isLocked(experiment),
    progress: [...progressOf(store, draft, "tuning"), ...progressOf(store, plan, "formal", Looks.of(ledger))],
    spend: store.spend(),
    budget: plan.budget,
    workers: await workersOf(experiment, options.redis),
  };
}

function progressOf(store: ResultStore, plan: Plan, split: Split, looks?: Looks): ArmProgress[] {
  return plan.arms.flatMap((arm) => {
    const { results, pending } = splitByResult(store, plannedTrials(store, plan, split, [arm.name]));
    const begun = pending.map(({ id }) => store.summaryOf(id)).filter(({ events, damage }) => events > 1 || damage);
    const faults = begun.flatMap(({ damage, fault }) => damage ?? fault ?? []);
    const total = results.length + pending.length;
    const stoppedAt = looks?.stoppedAt(folderOf(arm));
    return total === 0
      ? []
      : { split, arm: arm.name, total, done: results.length, begun: begun.length, faults, stoppedAt };
  });
}
