import { privateAddress } from "../controller/private-redis.ts";
import { describeSpend } from "../controller/progress.ts";
import { plannedWork, takeStock } from "../controller/work.ts";
import { dollars } from "../plan/dollars.ts";
import { isFrozen, latest, readLedger } from "../plan/ledger.ts";
import { workFolder } from "../plan/lock.ts";
import type { Plan, Split } from "../plan/plan.ts";
import { tuningPlan } from "../plan/tuning.ts";
import { eventsOf } from "../protocol/events.ts";
import { connectRedis } from "../protocol/redis.ts";
import { listWorkers } from "../protocol/workers.ts";
import { plain, plainLine } from "../report/terminal-text.ts";
import { readJournal } from "../results/folders.ts";
import { Store } from "../results/store.ts";

export default async function status(name: string, options: { redis?: string }): Promise<void> {
  const ledger = readLedger(name);
  const recorded = latest(ledger).plan;
  const draft = tuningPlan(name, ledger);
  const plan = isFrozen(ledger) ? recorded : draft;
  const store = new Store(name);
  const lines = [
    `${name}: ${isFrozen(ledger) ? "frozen" : "not frozen"}`,
    ...progressOf(store, draft, "tuning"),
    ...progressOf(store, plan, "formal"),
    `Spend: ${describeSpend(store.spend())}${plan.budget === null ? "" : `, of a budget of ${dollars(plan.budget)}`}`,
    ...(await workersOf(name, options.redis)),
  ];
  console.log(plain(lines.join("\n")));
}

function progressOf(store: Store, plan: Plan, split: Split): string[] {
  return plan.arms.flatMap((arm) => {
    const { results, pending } = takeStock(store, plannedWork(plan, split, [arm]));
    const journals = pending.map(({ id }) => readJournal(store.name, id));
    const begun = journals.filter((events) => eventsOf(events, "claim").length > 0);
    const faults = begun.flatMap((events) => eventsOf(events.slice(-1), "fault"));
    const total = results.length + pending.length;
    if (total === 0) return [];
    const fault = faults[0] ? `, ${faults.length} stopped by a fault: ${plainLine(faults[0].message)}` : "";
    return `${split} ${arm.name}: ${results.length}/${total} done${begun.length > 0 ? `, ${begun.length} begun` : ""}${fault}`;
  });
}

async function workersOf(name: string, fleet: string | undefined): Promise<string[]> {
  const address = fleet ?? privateAddress(workFolder(name));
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
