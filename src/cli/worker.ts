import { serve } from "../../worker/main.ts";
import { DEFAULT_CONCURRENCY } from "../controller/local-worker.ts";
import { Refusal } from "../formats/errors.ts";
import { plain } from "../text/terminal-text.ts";
import { onInterrupt } from "./interrupt.ts";

export default async function worker(options: { redis: string; concurrency?: number }): Promise<void> {
  const { SWETRIAL_REGISTRY_MIRROR, SWETRIAL_DISK_BUDGET_GB } = process.env;
  const diskBudgetGb = SWETRIAL_DISK_BUDGET_GB ? Number(SWETRIAL_DISK_BUDGET_GB) : undefined;
  if (diskBudgetGb !== undefined && !(diskBudgetGb > 0)) {
    throw new Refusal("SWETRIAL_DISK_BUDGET_GB must be a number of gigabytes, such as 100.");
  }
  using interrupt = onInterrupt();
  // A local worker ends with its controller, which reports its faults from the journals.
  const local = process.channel !== undefined;
  process.channel?.unref();
  if (local && !process.connected) return;
  process.once("disconnect", () => interrupt.abort());
  await serve({
    redis: options.redis,
    concurrency: options.concurrency ?? DEFAULT_CONCURRENCY,
    mirror: SWETRIAL_REGISTRY_MIRROR || undefined,
    diskBudgetGb,
    log: local ? () => {} : (line) => console.error(plain(line)),
    signal: interrupt.signal,
  });
  // Commands that wait for an absent Redis would keep the process alive.
  process.exit();
}
