// What a controller and its workers share through Redis: jobs, each open trial's journal, and the list of workers.

import { isIP } from "node:net";
import type { Redis } from "ioredis";
import { messageOf, Refusal } from "../formats/errors.ts";

export const FIRST_RETRY_MS = 100;

/** What `INFO` says of a server that cannot hold a run, and the fix. */
const UNSUITABLE: [RegExp, string][] = [
  [/^redis_version:[0-5]\./m, "is too old. Use Redis 6.0 or later, or Valkey."],
  [/^cluster_enabled:1/m, "is a cluster. Use a single server."],
  [/^maxmemory_policy:(?!noeviction)/m, "may evict journals. Set its maxmemory-policy to noeviction."],
];

/**
 * Connects to a `redis://` or `rediss://` address, or a unix socket's path. The first connection must succeed;
 * after it, commands wait out any outage. No message holds the address, since the address holds the password.
 */
export async function connectRedis(address: string): Promise<Redis & Disposable> {
  if (!address.startsWith("/") && !(/^rediss?:\/\//.test(address) && URL.canParse(address))) {
    throw new Refusal("The Redis address must look like redis://:PASSWORD@HOST:PORT, with the password URL-encoded.");
  }
  const { Redis } = await import("ioredis");
  let connected = false;
  const redis = new Redis(address, {
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: (attempt) => (connected ? Math.min(attempt * FIRST_RETRY_MS, 1000) : null),
    // A cut link sends no error: only its silence shows it.
    socketTimeout: 30_000,
    disconnectTimeout: 0,
  });
  const { path, host = "", port, tls } = redis.options;
  const place = path ?? `${host}:${port}`;
  // Hosted servers choose their certificate by name, which ioredis does not send.
  if (tls && !isIP(host)) redis.options.tls = { servername: host };
  let cause: unknown;
  redis.on("error", (error) => {
    cause ??= error;
  });
  try {
    await redis.connect();
    const info = await redis.info();
    for (const [sign, flaw] of UNSUITABLE) if (sign.test(info)) throw new Refusal(`The Redis at ${place} ${flaw}`);
  } catch (error) {
    redis.disconnect();
    if (error instanceof Refusal) throw error;
    const reason = messageOf(cause ?? error) || "no answer";
    throw new Error(`Cannot use Redis at ${place} (${reason}). Check the server and its address.`);
  }
  connected = true;
  return Object.assign(redis, { [Symbol.dispose]: () => redis.disconnect() });
}

/** What Redis holds of one experiment, whose id is the start of its ledger's first hash. */
export function keysOf(experiment: string) {
  const base = `swetrial:${experiment}`;
  return {
    /** Names the one controller that may run the experiment, and expires without it. */
    lease: `${base}:lease`,
    /** The controller's connection listens here, and its process renews `awake`. The first alone means suspended. */
    presence: `${base}:presence`,
    awake: `${base}:awake`,
    /** A hash: `controller`, `code`, `budget`, `pause`, and `settled`, the spend of every trial that is not open. */
    run: `${base}:run`,
    /** From each open trial's key to its id. */
    open: `${base}:open`,
    /** From each open trial's key to its dollars, confirmed or possibly billed. */
    spent: `${base}:spent`,
    /** From a trial's key to the worst cost of its calls in flight. */
    held: `${base}:held`,
    /** Images and context windows that the ledger has not pinned yet. */
    images: `${base}:images`,
    windows: `${base}:windows`,
    journal: (trial: string) => `${base}:journal:${trial}`,
  };
}
export type Keys = ReturnType<typeof keysOf>;
