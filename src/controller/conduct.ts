import { once } from "node:events";
import { rmSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { readLedger } from "../plan/ledger.ts";
import { workFolder } from "../plan/lock.ts";
import type { Pins, Plan } from "../plan/plan.ts";
import { sha256 } from "../protocol/hash.ts";
import { onInterrupt } from "../protocol/interrupt.ts";
import { connectRedis } from "../protocol/redis.ts";
import type { Task } from "../protocol/task.ts";
import { listWorkers, withdraw } from "../protocol/workers.ts";
import type { Store } from "../results/store.ts";
import { Dispatcher } from "./dispatcher.ts";
import { startLocalWorker } from "./local-worker.ts";
import { startPrivateRedis } from "./private-redis.ts";
import { Progress } from "./progress.ts";
import { Queues } from "./queues.ts";
import { Roster } from "./roster.ts";
import { RunState } from "./run-state.ts";
import { Streams } from "./streams.ts";
import { titleOf, type Work } from "./work.ts";

/** Where trials run: on the fleet at `redis`, or else on a private Redis and a local worker. */
export interface Where {
  redis?: string;
  concurrency?: number;
}

export interface Run extends Where {
  store: Store;
  plan: Plan;
  tasks: Map<string, Task>;
  work: Work[];
  /** Gets what workers pinned, before Redis forgets it. */
  keepPins(pins: Pins): void;
}

const SMALLEST_WINDOW = 128;
const INSPECT_MS = 1000;
// Events are copied in batches, so that the controller leaves the processor to the trials.
const BATCH_MS = 25;
const GO_ON = "Nothing is lost: the same command goes on from here.";

/** Gives every trial of `run.work` a result, or throws and says what is left. The caller holds the lock. */
export async function conduct(run: Run): Promise<void> {
  const folder = workFolder(run.store.name);
  using interrupt = onInterrupt();
  using progress = new Progress();
  await using own = run.redis ? undefined : await startPrivateRedis(folder, interrupt.signal);
  const address = own?.address ?? run.redis ?? "";
  using redis = await connectRedis(address);
  const stop = AbortSignal.any([interrupt.signal, ...(own ? [own.failed] : [])]);
  redis.on("reconnecting", (ms: number) => ms === 100 && progress.note("Redis does not answer; waiting for it."));
  const controller = new Controller(run, redis, progress, own?.address);
  try {
    await Promise.race([controller.run(stop), giveUpOnRedis(redis, stop)]);
  } finally {
    await controller.stopWorker();
    redis.disconnect();
    await own?.[Symbol.asyncDispose]();
    if (own && controller.drained) rmSync(folder, { recursive: true, force: true });
  }
}

class Controller {
  /** Redis holds nothing that the disk lacks. */
  drained = false;
  readonly #run: Run;
  readonly #redis: Redis;
  readonly #progress: Progress;
  readonly #privateAddress: string | undefined;
  readonly #state: RunState;
  readonly #streams: Streams;
  readonly #queues: Queues;
  readonly #dispatcher: Dispatcher;
  readonly #roster: Roster;
  #worker?: ReturnType<typeof startLocalWorker>;

  constructor(run: Run, redis: Redis, progress: Progress, privateAddress: string | undefined) {
    const { store, plan, tasks } = run;
    const hashes = readLedger(store.name).map((entry) => entry.hash);
    const experiment = hashes[0]?.slice(0, 16) ?? "";
    const controller = sha256(hostname() + workFolder(store.name)).slice(0, 16);
    const sender = { name: store.name, experiment, controller };
    const note = (line: string) => progress.note(line);
    this.#run = run;
    this.#redis = redis;
    this.#progress = progress;
    this.#privateAddress = privateAddress;
    this.#state = new RunState(redis, plan, sender);
    this.#streams = new Streams(redis, experiment, store, ({ id }, message) => note(`${titleOf(id)}: ${message}`));
    this.#queues = new Queues(redis, plan, tasks, sender);
    this.#roster = new Roster(plan, note);
    const parts = { store, tasks, streams: this.#streams, queues: this.#queues, ledgerHead: hashes.at(-1) ?? "", note };
    this.#dispatcher = new Dispatcher(parts, run.work);
  }

  async run(stop: AbortSignal): Promise<void> {
    await this.#state.renew();
    let reason: string | undefined;
    try {
      await this.#takeOver();
      reason = await this.#work(this.#worker ? AbortSignal.any([stop, this.#worker.failed]) : stop);
    } finally {
      await this.#state.leave();
      await this.stopWorker();
    }
    this.#run.keepPins(await this.#state.newPins());
    // A fleet's calls in flight are worth keeping, so an interrupted run leaves its streams there.
    if (this.#privateAddress || !stop.aborted) {
      await this.#dispatcher.closeAll();
      await this.#state.clear();
      this.drained = true;
    }
    const { tally, missing } = this.#dispatcher;
    this.#progress.show(tally);
    if (tally.done === tally.total) return;
    const left = `${tally.total - tally.done} of ${tally.total} trials are missing, and none of them is scored.`;
    throw new Error(`${reason ?? `Every attempt failed on ${missing[0]}`}\n${left} ${GO_ON}`);
  }

  async stopWorker(): Promise<void> {
    await this.#worker?.[Symbol.asyncDispose]();
  }

  /** Takes up whatever an earlier run left in Redis, and takes back the trials that are no longer wanted. */
  async #takeOver(): Promise<void> {
    if (this.#privateAddress) {
      await this.#queues.empty();
      for (const { id } of await listWorkers(this.#redis)) await withdraw(this.#redis, id);
    }
    await this.#streams.reconcile();
    await this.#dispatcher.advance();
    await this.#state.unpause();
    if (this.#privateAddress && !this.#dispatcher.finished) {
      this.#worker = startLocalWorker(this.#privateAddress, this.#run.concurrency);
    }
  }

  /** Gives the reason where it stops with trials still to be tried. */
  async #work(stop: AbortSignal): Promise<string | undefined> {
    const dispatcher = this.#dispatcher;
    let pause: string | null = null;
    let inspectedAt = Date.now();
    while (!dispatcher.finished) {
      if (stop.aborted) return stop.reason.message;
      if (Date.now() - inspectedAt >= INSPECT_MS) {
        inspectedAt = Date.now();
        await this.#state.renew();
        await this.#streams.reconcile();
        await this.#roster.update(this.#redis, this.#privateAddress !== undefined);
        pause ??= await this.#state.pauseReason();
        const live = await dispatcher.inspect({ requeue: !pause });
        if (pause && (live === 0 || this.#roster.capacity === 0)) return `Paused. ${pause}`;
      }
      if (!pause) await dispatcher.fill(Math.max(SMALLEST_WINDOW, 2 * this.#roster.capacity));
      await dispatcher.advance();
      this.#progress.show(dispatcher.tally);
      await this.#streams.collect(250);
      await dispatcher.advance();
      await sleep(BATCH_MS);
    }
    return undefined;
  }
}

/** Commands wait for an absent Redis without end, which must not keep a stopped run alive. */
async function giveUpOnRedis(redis: Redis, stop: AbortSignal): Promise<never> {
  if (!stop.aborted) await once(stop, "abort");
  do await sleep(1000, undefined, { ref: false });
  while (redis.status === "ready");
  throw new Error(`${stop.reason.message} Redis did not answer.\n${GO_ON}`);
}
