import type { Redis } from "ioredis";
import { z } from "zod";
import { Platform } from "../formats/config.ts";

export const WorkerInfo = z.object({
  id: z.string(),
  code: z.string(),
  /** Release 0.1.0, which spoke version 1, did not announce it. */
  protocol: z.int().default(1),
  platform: Platform,
  concurrency: z.int(),
  doing: z.array(z.string()),
});
export type WorkerInfo = z.infer<typeof WorkerInfo>;

export const ANNOUNCE_MS = 1000;
const WORKERS = "swetrial:workers";
const keyOf = (id: string) => `${WORKERS}:${id}`;

export async function announce(redis: Redis, worker: WorkerInfo): Promise<void> {
  const expiry = 10 * ANNOUNCE_MS;
  await redis.multi().sadd(WORKERS, worker.id).set(keyOf(worker.id), JSON.stringify(worker), "PX", expiry).exec();
}

export async function withdraw(redis: Redis, id: string): Promise<void> {
  await redis.multi().srem(WORKERS, id).del(keyOf(id)).exec();
}

export async function listWorkers(redis: Redis): Promise<WorkerInfo[]> {
  const ids = (await redis.smembers(WORKERS)).sort();
  if (ids.length === 0) return [];
  const announced = await redis.mget(ids.map(keyOf));
  const silent = ids.filter((_, index) => announced[index] === null);
  if (silent.length > 0) await redis.srem(WORKERS, silent);
  return announced.filter((text) => text !== null).map((text) => WorkerInfo.parse(JSON.parse(text)));
}
