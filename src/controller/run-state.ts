import { isDeepStrictEqual } from "node:util";
import type { Redis } from "ioredis";
import { Refusal } from "../formats/errors.ts";
import type { Pins, Plan } from "../formats/plan.ts";
import { type Keys, keysOf } from "../queue/redis.ts";
import { WANTED_EXPIRY_MS, type WantedImages, wantImages } from "../queue/wanted-images.ts";
import type { Sender } from "./queues.ts";

const LEASE_MS = 15_000;
/** Workers send no new call once a controller that is still connected has been silent for this long. */
const AWAKE_MS = 1200;

// Takes or renews the lease, and writes what workers go by, in case Redis has lost it. A suspended controller's lease
// lapses, but it is still connected, and keeps the run.
const RENEW = `
local lease, run = unpack(KEYS)
local controller, ms, code, budget, presence = unpack(ARGV)
local holder = redis.call('GET', lease)
if not holder and redis.call('PUBSUB', 'NUMSUB', presence)[2] > 0 then holder = redis.call('HGET', run, 'controller') end
if holder and holder ~= controller then return false end
redis.call('SET', lease, controller, 'PX', ms)
redis.call('HSET', run, 'controller', controller, 'code', code)
if budget == '' then redis.call('HDEL', run, 'budget') else redis.call('HSET', run, 'budget', budget) end
return 1`;

/** What the controller and the workers share about a whole run: who controls it, its budget, its pause, its pins. */
export class RunState {
  readonly #redis: Redis;
  readonly #keys: Keys;
  readonly #plan: Plan;
  readonly #sender: Sender;
  #wanted?: { images: WantedImages; at: number };

  constructor(redis: Redis, plan: Plan, sender: Sender) {
    this.#redis = redis;
    this.#keys = keysOf(sender.experiment);
    this.#plan = plan;
    this.#sender = sender;
  }

  /** The local lock cannot see a copy of the experiment in another folder or on another machine; this does. */
  async renew(): Promise<void> {
    const settings = [this.#sender.controller, LEASE_MS, this.#plan.fingerprint.code, this.#plan.budget ?? ""];
    if (!(await this.#redis.eval(RENEW, 2, this.#keys.lease, this.#keys.run, ...settings, this.#keys.presence))) {
      throw new Refusal(
        `Another copy of ${this.#sender.name} is already running on this Redis. Wait for it, or stop it.`,
      );
    }
  }

  /** Until disposal, lets workers tell a controller that is suspended, as by Ctrl-Z, from one that was killed. */
  async showPresence(): Promise<Disposable> {
    const { awake, presence } = this.#keys;
    const redis = this.#redis;
    const beat = async () => redis.status === "ready" && (await redis.set(awake, 1, "PX", AWAKE_MS));
    await beat();
    // Both reconnect by themselves, and the run's next command meets any error that lasts.
    const timer = setInterval(() => beat().catch(() => {}), AWAKE_MS / 4).unref();
    const listener = redis.duplicate().on("error", () => {});
    listener.subscribe(presence).catch(() => {});
    return {
      [Symbol.dispose]() {
        clearInterval(timer);
        listener.disconnect();
      },
    };
  }

  /** Tells workers which images to keep. It writes only what has changed, or would soon expire. */
  async want(images: WantedImages): Promise<void> {
    const fresh = this.#wanted && Date.now() - this.#wanted.at < WANTED_EXPIRY_MS / 5;
    if (fresh && isDeepStrictEqual(images, this.#wanted?.images)) return;
    this.#wanted = { images, at: Date.now() };
    await wantImages(this.#redis, this.#sender.experiment, images);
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
    await this.want({ now: [], later: [] });
  }

  /** For when no trial is open and the pins are in the ledger. */
  async clear(): Promise<void> {
    const { lease, awake, run, images, windows } = this.#keys;
    await this.#redis.del(lease, awake, run, images, windows);
  }
}
