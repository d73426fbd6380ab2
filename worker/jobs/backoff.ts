import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Backoff } from "../trial/trial.ts";

const EXTEND = `if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], 1, 'PX', ARGV[1]) end`;

/** The wait is a key's time to live, so that workers need not agree on the time. */
export function sharedBackoff(redis: Redis, model: string): Backoff {
  const key = `swetrial:backoff:${model}`;
  return {
    async wait(signal) {
      for (let ms = await redis.pttl(key); ms > 0; ms = await redis.pttl(key)) await sleep(ms, undefined, { signal });
    },
    async start(ms) {
      await redis.eval(EXTEND, 1, key, Math.max(1, Math.ceil(ms)));
    },
  };
}
