import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Stage } from "./jobs.ts";

/** Apart from jobs.ts, so that commands which queue nothing need not load BullMQ. */
export function openQueue(redis: Redis, stage: Stage, prefix: string): Queue {
  const queue = new Queue(stage, { connection: redis, prefix, streams: { events: { maxLen: 100 } } });
  // The connection retries by itself.
  return queue.on("error", () => {});
}
