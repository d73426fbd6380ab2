import { setTimeout as sleep } from "node:timers/promises";

/** The first truthy value of `probe`. */
export async function until<Value>(probe: () => Value, ms = 120_000): Promise<NonNullable<Awaited<Value>>> {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(25)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${probe}`);
}
