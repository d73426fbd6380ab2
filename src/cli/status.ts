import { locate } from "../api/project.ts";
import { plannedTrials, splitByResult } from "../controller/planned-trials.ts";
import { privateAddress } from "../controller/private-redis.ts";
import { eventsOf } from "../formats/journal.ts";
import { isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Plan, Split } from "../formats/plan.ts";
import { readLedger } from "../ledger/ledger.ts";
import { workFolder } from "../ledger/lock.ts";
import { tuningPlan } from "../ledger/tuning-plan.ts";
import { connectRedis } from "../queue/redis.ts";
import { listWorkers } from "../queue/workers.ts";
import { readJournal } from "../results/folders.ts";
import { ResultStore } from "../results/result-store.ts";
import { dollars } from "../text/figures.ts";
import { describeSpend } from "../text/spend.ts";
import { plain, plainLine } from "../text/terminal-text.ts";

export default async function status(name: string, options: { redis?: string }): Promise<void> {
  const ledger = readLedger(locate(name, {}));
  const recorded = latest(ledger).plan;
  const draft = tuningPlan(locate(name, {}), ledger);
  const plan = isFrozen(ledger) ? recorded : draft;
  const store = new ResultStore(locate(name, {}));
  const lines = [
    `${name}: ${isFrozen(ledger) ? "frozen" : "not frozen"}`,
    ...progressOf(store, draft, "tuning"),
    ...progressOf(store, plan, "formal"),
    `Spend: ${describeSpend(store.spend())}${plan.budget === null ? "" : `, of a budget of ${dollars(plan.budget)}`}`,
    ...(await workersOf(name, options.redis)),
  ];
  console.log(plain(lines.join("\n")));
}

function progressOf(store: ResultStore, plan: Plan, split: Split): string[] {
  return plan.arms.flatMap((arm) => {
    const { results, pending } = splitByResult(store, plannedTrials(plan, split, [arm]));
    const journals = pending.map(({ id }) => readJournal(store.experiment, id));
    const begun = journals.filter((events) => eventsOf(events, "claim").length > 0);
    const faults = begun.flatMap((events) => eventsOf(events.slice(-1), "fault"));
    const total = results.length + pending.length;
    if (total === 0) return [];
    const fault = faults[0] ? `, ${faults.length} stopped by a fault: ${plainLine(faults[0].message)}` : "";
    return `${split} ${arm.name}: ${results.length}/${total} done${begun.length > 0 ? `, ${begun.length} begun` : ""}${fault}`;
  });
}

async function workersOf(name: string, fleet: string | undefined): Promise<string[]> {
  const address = fleet ?? privateAddress(workFolder(locate(name, {})));
  if (!address) return [];
  // A killed run leaves the address of a private Redis that is gone.
  using redis = await (fleet ? connectRedis(address) : connectRedis(address).catch(() => undefined));
  if (!redis) return [];
  const workers = await listWorkers(redis);
  return [
    `Workers: ${workers.length}`,
    ...workers.flatMap(({ id, platform, code, concurrency, doing }) => [
      `  ${id} (${platform}, code ${code}, ${concurrency} at a time)${doing.length === 0 ? ": idle" : ""}`,
      ...doing.map((activity) => `    ${activity}`),
    ]),
  ];
}
