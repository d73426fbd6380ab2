import type { Redis } from "ioredis";
import { z } from "zod";
import { listExpiring, putExpiring } from "./expiring.ts";

/** The images that runs still need, by name. A worker that is short of disk removes the others first. */
export const WantedImages = z.object({
  /** By trials that are queued or running. */
  now: z.array(z.string()),
  /** By trials that wait for their turn, in that order. */
  later: z.array(z.string()),
});
export type WantedImages = z.infer<typeof WantedImages>;

export const WANTED_EXPIRY_MS = 15_000;
const WANTED = "swetrial:wanted-images";

export function wantImages(redis: Redis, experiment: string, wanted: WantedImages): Promise<void> {
  return putExpiring(redis, WANTED, experiment, wanted, WANTED_EXPIRY_MS);
}

/** Of all the runs on this Redis. */
export async function wantedImages(redis: Redis): Promise<WantedImages> {
  const runs = await listExpiring(redis, WANTED, WantedImages);
  return { now: runs.flatMap(({ now }) => now), later: runs.flatMap(({ later }) => later) };
}
