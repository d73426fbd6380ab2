import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import pLimit from "p-limit";
import { z } from "zod";
import { Pause } from "../../src/formats/errors.ts";
import { JournalEvent, type NewEvent, withoutFileContents } from "../../src/formats/journal.ts";
import { NO_SPEND, type Spend, spendAfter } from "../../src/formats/spend.ts";
import type { Keys } from "../../src/queue/redis.ts";
import { eventOf, pagesOf } from "../../src/queue/streams.ts";
import type { Journal } from "../trial/trial.ts";

/** Another worker has the trial now, or the controller has taken it back, or the run is paused. It is no fault. */
export class Dismissed extends Error {}

/** The trial gives up its place for a while, at no cost in attempts. */
export class Postponed extends Error {}

const POLL_MS = 100;

// One step in Redis checks the owner, reserves a call's worst cost and stores the event. It is safe to send twice.
const APPEND = `
local stream, run, spent, held, awake = unpack(KEYS)
local trial, prev, id, event, worstCost, ownSpent, ownHeld, presence = unpack(ARGV)
local last = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
if last and last[1] == id and last[2][4] == event then return {'stored'} end
if not last or last[1] ~= prev then return {'dismissed'} end

local function others(key)
  local sum, fields = 0, redis.call('HGETALL', key)
  for i = 1, #fields, 2 do
    if fields[i] ~= trial then sum = sum + tonumber(fields[i + 1]) end
  end
  return sum
end
local left = nil
if worstCost ~= '' then
  local pause, budget, settled = unpack(redis.call('HMGET', run, 'pause', 'budget', 'settled'))
  if pause or not settled then return {'dismissed'} end
  if redis.call('EXISTS', awake) == 0 and redis.call('PUBSUB', 'NUMSUB', presence)[2] > 0 then return {'suspended'} end
  if budget then
    local total = tonumber(settled) + others(spent) + tonumber(ownSpent)
    if total + tonumber(worstCost) > tonumber(budget) then return {'spent', budget} end
    if total + tonumber(ownHeld) + others(held) > tonumber(budget) then return {'reserved'} end
    left = tostring(tonumber(budget) - total)
  end
end

redis.call('XADD', stream, id, 'prev', prev, 'event', event)
redis.call('HSET', spent, trial, ownSpent)
redis.call('HSET', held, trial, ownHeld)
return {'stored', left}`;

const LAST_ID = `local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1] return last and last[1]`;

/** A request waits while the controller is suspended, and while calls in flight have reserved the budget's room. */
type Wait = "suspended" | "reserved";
type AppendReply = ["dismissed" | Wait] | ["stored", budgetLeft?: string] | ["spent", budget: string];

interface Place {
  redis: Redis;
  keys: Keys;
  trial: string;
  signal: AbortSignal;
  /** How long a request waits for room in the budget, before the trial is postponed. */
  patienceMs: number;
}

/** A trial's stream, under a new epoch. Its first append claims the trial; Redis then refuses the earlier owner. */
export class RedisJournal implements Journal {
  readonly events: JournalEvent[];
  /** The dollars of the budget that were unspent at the last request. */
  budgetLeft = Infinity;
  readonly #place: Place;
  readonly #epoch: number;
  readonly #inOrder = pLimit(1);
  #lastId: string;
  #spend: Spend;

  static async read(place: Place, { withFiles }: { withFiles: boolean }): Promise<RedisJournal> {
    const events: JournalEvent[] = [];
    let lastId = "";
    for await (const page of pagesOf(place.redis, place.keys.journal(place.trial))) {
      for (const entry of page) {
        // The controller has replaced the stream between two pages.
        if (entry[1][1] !== lastId) throw new Dismissed();
        events.push(withFiles ? eventOf(entry) : withoutFileContents(eventOf(entry)));
        lastId = entry[0];
      }
    }
    if (!lastId) throw new Dismissed();
    return new RedisJournal(place, events, lastId);
  }

  private constructor(place: Place, events: JournalEvent[], lastId: string) {
    this.events = events;
    this.#place = place;
    this.#lastId = lastId;
    // From the clock, so that no epoch is used twice even by a Redis that has lost its last writes.
    this.#epoch = Math.max(Date.now(), Number.parseInt(lastId, 10) + 1);
    this.#spend = events.reduce(spendAfter, NO_SPEND);
  }

  /** A request that has to wait lets later events pass, since one of them may be the answer that frees its room. */
  async append(event: NewEvent): Promise<void> {
    const { patienceMs, signal } = this.#place;
    // An event that cannot be read back would stop the controller, and every other trial with it.
    const { error } = JournalEvent.safeParse({ ...event, at: 0 });
    if (error) throw new Error(`A ${event.type} event cannot be stored. ${z.prettifyError(error)}`);
    for (let waited = 0; waited <= patienceMs; ) {
      const wait = await this.#inOrder(() => this.#store({ ...event, at: Date.now() }));
      if (!wait) return;
      if (wait === "reserved") waited += POLL_MS;
      await sleep(POLL_MS, undefined, { signal });
    }
    throw new Postponed();
  }

  /** Whether the stream is there, and nobody has claimed it since we did. */
  async isOurs(): Promise<boolean> {
    const { redis, keys, trial } = this.#place;
    const lastId = await redis.eval(LAST_ID, 1, keys.journal(trial));
    return Number.parseInt(String(lastId), 10) === this.#epoch;
  }

  async #store(event: JournalEvent): Promise<Wait | undefined> {
    const { redis, keys, trial } = this.#place;
    const id = `${this.#epoch}-${this.events.length}`;
    const spend = spendAfter(this.#spend, event);
    const worstCost = event.type === "request" ? (event.worst_cost ?? 0) : undefined;
    const answer = (await redis.eval(
      APPEND,
      5,
      ...[keys.journal(trial), keys.run, keys.spent, keys.held, keys.awake],
      ...[trial, this.#lastId, id, JSON.stringify(event), worstCost ?? ""],
      ...[spend.confirmed + spend.possibly_billed, spend.in_flight, keys.presence],
    )) as AppendReply;
    switch (answer[0]) {
      case "dismissed":
        throw new Dismissed();
      case "spent":
        throw new Pause(
          `The budget of $${answer[1]} has no room for another call, which could cost $${worstCost?.toFixed(4)}. ` +
            'Raise limits.budget and, if the plan is frozen, record that with: swetrial amend NAME --reason "..."',
        );
      case "stored":
        this.events.push(event);
        this.#lastId = id;
        this.#spend = spend;
        if (answer[1]) this.budgetLeft = Number(answer[1]);
        return undefined;
      default:
        return answer[0];
    }
  }
}
