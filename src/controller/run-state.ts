import type { Redis } from "ioredis";
import { Refusal } from "../formats/errors.ts";
import type { Pins, Plan } from "../formats/plan.ts";
import { type Keys, keysOf } from "../queue/redis.ts";
import type { Sender } from "./queues.ts";

const LEASE_MS = 15_000;

// Takes or renews the lease, and writes what workers go by, in case Redis has lost it.
const RENEW = `
local lease, run = unpack(KEYS)
local controller, ms, code, budget = unpack(ARGV)
local holder = redis.call('GET', lease)
if holder and holder ~= controller then return false end
redis.call('SET', lease, controller, 'PX', ms)
redis.call('HSET', run, 'code', code)
if budget == '' then redis.call('HDEL', run, 'budget') else redis.call('HSET', run, 'budget', budget) end
return 1`;

/** What the controller and the workers share about a whole run: who controls it, its budget, its pause, its pins. */
export class RunState {
  readonly #redis: Redis;
  readonly #keys: Keys;
  readonly #plan: Plan;
  readonly #sender: Sender;

  constructor(redis: Redis, plan: Plan, sender: Sender) {
    this.#redis = redis;
    this.#keys = keysOf(sender.experiment);
    this.#plan = plan;
    this.#sender = sender;
  }

  /** The local lock cannot see a copy of the experiment in another folder or on another machine; this does. */
  async renew(): Promise<void> {
    const settings = [this.#sender.controller, LEASE_MS, this.#plan.fingerprint.code, this.#plan.budget ?? ""];
    if (!(await this.#redis.eval(RENEW, 2, this.#keys.lease, this.#keys.run, ...settings))) {
      throw new Refusal(
        `Another copy of ${this.#sender.name} is already running on this Redis. Wait for it, or stop it.`,
      );
    }
  }

  pauseReason(): Promise<string | null> {
    return this.#redis.hget(this.#keys.run, "pause");
  }

  async unpause(): Promise<void> {
    await this.#redis.hdel(this.#keys.run, "pause");
  }

  /** The images and context windows that workers used where the ledger had no pin. */
  async newPins(): Promise<Pins> {
    const [images, windows] = [this.#redis.hgetall(this.#keys.images), this.#redis.hgetall(this.#keys.windows)];
    const parsed = Object.entries(await windows).map(([model, window]) => [model, JSON.parse(window)]);
    return { images: await images, windows: Object.fromEntries(parsed) };
  }

  /** Stops the spending and gives up the lease. Calls in flight are still journalled, for the next run to copy. */
  async leave(): Promise<void> {
    const { lease, run } = this.#keys;
    if ((await this.#redis.get(lease)) !== this.#sender.controller) return;
    await this.#redis.multi().hsetnx(run, "pause", "The run was stopped.").del(lease).exec();
  }

  /** For when no trial is open and the pins are in the ledger. */
  async clear(): Promise<void> {
    const { lease, run, images, windows } = this.#keys;
    await this.#redis.del(lease, run, images, windows);
  }
}
