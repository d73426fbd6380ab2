import type { Redis } from "ioredis";
import type { z } from "zod";

// A collection whose members vanish unless their writer renews them: a set of ids, and a key for each.

export async function putExpiring(redis: Redis, set: string, id: string, value: object, ms: number): Promise<void> {
  await redis.multi().sadd(set, id).set(`${set}:${id}`, JSON.stringify(value), "PX", ms).exec();
}

export async function removeExpiring(redis: Redis, set: string, id: string): Promise<void> {
  await redis.multi().srem(set, id).del(`${set}:${id}`).exec();
}

export async function listExpiring<Value>(redis: Redis, set: string, schema: z.ZodType<Value>): Promise<Value[]> {
  const ids = (await redis.smembers(set)).sort();
  if (ids.length === 0) return [];
  const texts = await redis.mget(ids.map((id) => `${set}:${id}`));
  const expired = ids.filter((_, index) => texts[index] === null);
  if (expired.length > 0) await redis.srem(set, expired);
  return texts.filter((text) => text !== null).map((text) => schema.parse(JSON.parse(text)));
}
