import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import pLimit from "p-limit";
import { Pause } from "../../src/formats/errors.ts";
import { JournalEvent, type NewEvent } from "../../src/formats/journal.ts";
import { NO_SPEND, type Spend, spendAfter } from "../../src/formats/spend.ts";
import { type Keys, readStream } from "../../src/queue/redis.ts";
import type { Journal } from "../trial/trial.ts";

/** Another worker has the trial now, or the controller has taken it back, or the run is paused. It is no fault. */
export class Dismissed extends Error {}

/** The trial gives up its place for a while, at no cost in attempts. */
export class Postponed extends Error {}

const BUDGET_POLL_MS = 100;
// A dead worker's reservation is freed only by a takeover, which needs a free place.
const BUDGET_PATIENCE_MS = 30_000;

// One step in Redis checks the owner, reserves a call's worst cost and stores the event. It is safe to send twice.
const APPEND = `
local stream, run, spent, held = unpack(KEYS)
local trial, prev, id, event, isRequest, ownSpent, ownHeld = unpack(ARGV)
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
if isRequest == 'true' then
  local pause, budget, settled = unpack(redis.call('HMGET', run, 'pause', 'budget', 'settled'))
  if pause or not settled then return {'dismissed'} end
  if budget then
    local total = tonumber(settled) + others(spent) + tonumber(ownSpent) + tonumber(ownHeld)
    if total > tonumber(budget) then return {'spent', budget} end
    if total + others(held) > tonumber(budget) then return {'wait'} end
  end
end

redis.call('XADD', stream, id, 'prev', prev, 'event', event)
redis.call('HSET', spent, trial, ownSpent)
redis.call('HSET', held, trial, ownHeld)
return {'stored'}`;

const LAST_ID = `local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1] return last and last[1]`;

type Answer = ["stored" | "dismissed" | "wait"] | ["spent", budget: string];

interface Place {
  redis: Redis;
  keys: Keys;
  trial: string;
  signal: AbortSignal;
}

/** A trial's stream, under a new epoch. Its first append claims the trial; Redis then refuses the earlier owner. */
export class RedisJournal implements Journal {
  readonly events: JournalEvent[];
  readonly #place: Place;
  readonly #epoch: number;
  readonly #inOrder = pLimit(1);
  #lastId: string;
  #spend: Spend;

  static async read(place: Place): Promise<RedisJournal> {
    const entries = await readStream(place.redis, place.keys.journal(place.trial));
    const lastId = entries.at(-1)?.[0];
    if (!lastId) throw new Dismissed();
    const events = entries.map(([, fields]) => JournalEvent.parse(JSON.parse(fields[3])));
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

  append(event: NewEvent): Promise<void> {
    return this.#inOrder(async () => {
      for (let waited = 0; !(await this.#store({ ...event, at: Date.now() })); waited += BUDGET_POLL_MS) {
        if (waited >= BUDGET_PATIENCE_MS) throw new Postponed();
        await sleep(BUDGET_POLL_MS, undefined, { signal: this.#place.signal });
      }
    });
  }

  /** Whether the stream is there, and nobody has claimed it since we did. */
  async isOurs(): Promise<boolean> {
    const { redis, keys, trial } = this.#place;
    const lastId = await redis.eval(LAST_ID, 1, keys.journal(trial));
    return Number.parseInt(String(lastId), 10) === this.#epoch;
  }

  /** False where the call must wait for other calls' reservations to be freed. */
  async #store(event: JournalEvent): Promise<boolean> {
    const { redis, keys, trial } = this.#place;
    const id = `${this.#epoch}-${this.events.length}`;
    const spend = spendAfter(this.#spend, event);
    const answer = (await redis.eval(
      APPEND,
      4,
      ...[keys.journal(trial), keys.run, keys.spent, keys.held],
      ...[trial, this.#lastId, id, JSON.stringify(event), String(event.type === "request")],
      ...[spend.confirmed + spend.possibly_billed, spend.in_flight],
    )) as Answer;
    switch (answer[0]) {
      case "dismissed":
        throw new Dismissed();
      case "spent":
        throw new Pause(
          `The budget of $${answer[1]} has no room for another call, which could cost $${spend.in_flight.toFixed(4)}. ` +
            "Raise limits.budget (after a freeze, with `swetrial amend`).",
        );
      case "wait":
        return false;
      case "stored":
        this.events.push(event);
        this.#lastId = id;
        this.#spend = spend;
        return true;
    }
  }
}
