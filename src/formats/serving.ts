import { z } from "zod";
import type { JournalEvent } from "./journal.ts";

/** What a trial's replies, or an arm's, say of how they were served. */
export const Serving = z.object({
  /** In the order in which they first answered. */
  models: z.array(z.string()),
  hosts: z.array(z.string()),
  tiers: z.array(z.string()),
  /** The calls whose charge a gateway stated, and the sum of those charges in US dollars. */
  charged_calls: z.int(),
  charged: z.number(),
  /** The calls that followed one large enough to be cached, and the calls that read from the cache. */
  cacheable_calls: z.int(),
  cached_calls: z.int(),
});
export type Serving = z.infer<typeof Serving>;

export const NO_SERVING: Serving = {
  models: [],
  hosts: [],
  tiers: [],
  charged_calls: 0,
  charged: 0,
  cacheable_calls: 0,
  cached_calls: 0,
};

const SHORTEST_CACHED_PREFIX = 1024;
/** A server that puts an id in every reply's model must not make a result grow without end. */
const MOST_NAMES = 10;

/** Follows one journal, and gives what each event adds. */
export function servingReader(): (event: JournalEvent) => Serving {
  let lastInput = 0;
  return (event) => {
    if (event.type === "compaction" || event.type === "trim") lastInput = 0;
    if (event.type !== "call") return NO_SERVING;
    const { served = {}, usage } = event;
    const cacheable = usage !== null && lastInput >= SHORTEST_CACHED_PREFIX;
    lastInput = usage?.input ?? 0;
    return {
      models: served.model ? [served.model] : [],
      hosts: served.host ? [served.host] : [],
      tiers: served.tier ? [served.tier] : [],
      charged_calls: Number(served.charge !== undefined),
      charged: served.charge ?? 0,
      cacheable_calls: Number(cacheable),
      cached_calls: Number(Boolean(usage?.cached_input)),
    };
  };
}

export function addServing(sum: Serving, more: Serving): Serving {
  if (more === NO_SERVING) return sum;
  const names = (list: "models" | "hosts" | "tiers") =>
    [...new Set([...sum[list], ...more[list]])].slice(0, MOST_NAMES);
  return {
    models: names("models"),
    hosts: names("hosts"),
    tiers: names("tiers"),
    charged_calls: sum.charged_calls + more.charged_calls,
    charged: sum.charged + more.charged,
    cacheable_calls: sum.cacheable_calls + more.cacheable_calls,
    cached_calls: sum.cached_calls + more.cached_calls,
  };
}
