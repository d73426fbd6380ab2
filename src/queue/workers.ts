import type { Redis } from "ioredis";
import { z } from "zod";
import { Platform } from "../formats/config.ts";
import { listExpiring, putExpiring, removeExpiring } from "./expiring.ts";

/** What a worker says of itself. Release 0.1.0 announced none of the keys that have a default. */
export const WorkerInfo = z.object({
  id: z.string(),
  code: z.string(),
  protocol: z.int().default(1),
  platform: Platform,
  /** How many trials it takes at once, at present. */
  concurrency: z.int(),
  doing: z.array(z.string()),
  /** What holds its trials up, such as a registry's pull limit. */
  notices: z.array(z.string()).default([]),
  /** The names of the images that it pulled and still has. */
  images: z.array(z.string()).default([]),
});
export type WorkerInfo = z.infer<typeof WorkerInfo>;

export const ANNOUNCE_MS = 1000;
const WORKERS = "swetrial:workers";

export function announce(redis: Redis, worker: WorkerInfo): Promise<void> {
  return putExpiring(redis, WORKERS, worker.id, worker, 10 * ANNOUNCE_MS);
}

export function withdraw(redis: Redis, id: string): Promise<void> {
  return removeExpiring(redis, WORKERS, id);
}

export function listWorkers(redis: Redis): Promise<WorkerInfo[]> {
  return listExpiring(redis, WORKERS, WorkerInfo);
}
