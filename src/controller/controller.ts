// The controller is the process that the user started. It queues a job for each trial that lacks a result, copies
// what workers write from Redis to disk, and is the only writer of `results/`.

import { once } from "node:events";
import { rmSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { sha256 } from "../formats/hash.ts";
import type { Pins, Plan } from "../formats/plan.ts";
import { pulledImageNames } from "../formats/pulled-images.ts";
import type { Task } from "../formats/task.ts";
import { readEntries } from "../ledger/ledger.ts";
import { checkLock, workFolder } from "../ledger/lock.ts";
import { connectRedis } from "../queue/redis.ts";
import { listWorkers, withdraw } from "../queue/workers.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import { ArmWatch } from "./arm-watch.ts";
import { Dispatcher } from "./dispatcher.ts";
import { startLocalWorker } from "./local-worker.ts";
import { startPrivateRedis } from "./private-redis.ts";
import { Queues } from "./queues.ts";
import { Roster } from "./roster.ts";
import type { RunEvent } from "./run-events.ts";
import { RunState } from "./run-state.ts";
import { Streams } from "./streams.ts";
import { asRedisRefusal, GO_ON, unfinishedRun } from "./unfinished-run.ts";

export interface RunOptions {
  /** A fleet's Redis. Without it, trials run on a private Redis and a local worker. */
  redis?: string;
  /** How many containers the local worker runs at once. By default, as many as the machine and the model allow. */
  concurrency?: number;
  /** Stops the run, which the same call then resumes. */
  signal?: AbortSignal;
  onEvent?(event: RunEvent): void;
}

export interface Run extends RunOptions {
  store: ResultStore;
  plan: Plan;
  tasks: Map<string, Task>;
  work: PlannedTrial[];
  /** Gets what workers pinned, before Redis forgets it. */
  keepPins(pins: Pins): void;
}

const SMALLEST_WINDOW = 128;
const INSPECT_MS = 1000;
// Events are copied in batches, so that the controller leaves the processor to the trials.
const BATCH_MS = 25;

/** Gives every trial of `run.work` a result, or throws and says what is left. The caller holds the lock. */
export async function runTrials(run: Run): Promise<void> {
  run.store.prepare();
  const folder = workFolder(run.store.experiment);
  const { signal = new AbortController().signal, onEvent } = run;
  await using own = run.redis ? undefined : await startPrivateRedis(folder, signal);
  const address = own?.address ?? run.redis ?? "";
  using redis = await connectRedis(address);
  const stop = AbortSignal.any([signal, ...(own ? [own.failed] : [])]);
  redis.on(
    "reconnecting",
    (ms: number) => ms === 100 && onEvent?.({ type: "note", text: "Redis does not answer; waiting for it." }),
  );
  const controller = new Controller(run, redis, own?.address);
  try {
    await Promise.race([controller.run(stop), giveUpOnRedis(redis, stop)]);
  } catch (error) {
    throw asRedisRefusal(error);
  } finally {
    await controller.stopWorker();
    redis.disconnect();
    await own?.[Symbol.asyncDispose]();
    if (controller.drained) rmSync(folder, { recursive: true, force: true });
  }
}

class Controller {
  /** The private Redis holds nothing that the disk lacks. */
  drained = false;
  readonly #run: Run;
  readonly #redis: Redis;
  readonly #privateAddress: string | undefined;
  readonly #state: RunState;
  readonly #streams: Streams;
  readonly #queues: Queues;
  readonly #dispatcher: Dispatcher;
  readonly #roster: Roster;
  readonly #arms: ArmWatch;
  #worker?: ReturnType<typeof startLocalWorker>;

  constructor(run: Run, redis: Redis, privateAddress: string | undefined) {
    const { store, plan, tasks } = run;
    const hashes = readEntries(store.experiment).map((entry) => entry.hash);
    const controller = sha256(hostname() + workFolder(store.experiment)).slice(0, 16);
    // `try` runs before there is a ledger.
    const experiment = hashes[0]?.slice(0, 16) ?? controller;
    const sender = { name: store.experiment.name, experiment, controller };
    const note = (text: string) => run.onEvent?.({ type: "note", text });
    this.#run = run;
    this.#redis = redis;
    this.#privateAddress = privateAddress;
    this.#state = new RunState(redis, plan, sender);
    this.#arms = new ArmWatch(redis, experiment, store, note);
    this.#streams = new Streams(redis, experiment, store, ({ id }, event) => {
      const title = this.#dispatcher.titleOf(id);
      run.onEvent?.({ type: "journal", trial: id, title, event });
      this.#arms.observe(id, event);
      if (event.type === "fault") note(`${title}: ${event.message}`);
    });
    this.#queues = new Queues(redis, plan, tasks, sender);
    this.#roster = new Roster(plan, note);
    const parts = { store, tasks, streams: this.#streams, queues: this.#queues, ledgerHead: hashes.at(-1) ?? "", note };
    this.#dispatcher = new Dispatcher(parts, run.work);
  }

  async run(stop: AbortSignal): Promise<void> {
    await this.#state.renew();
    let reason: string | undefined;
    try {
      using _ = await this.#state.showPresence();
      await this.#takeOver();
      reason = await this.#work(this.#worker ? AbortSignal.any([stop, this.#worker.failed]) : stop);
    } finally {
      await this.#state.leave();
      await this.stopWorker();
    }
    const { store } = this.#run;
    checkLock(store.experiment);
    this.#run.keepPins(await this.#state.newPins());
    // A fleet's calls in flight are worth keeping, so an interrupted run leaves its streams there.
    if (this.#privateAddress || !stop.aborted) {
      await this.#dispatcher.closeAll();
      await this.#state.clear();
      await this.#arms.clear();
    }
    store.saveBegun();
    this.drained = this.#privateAddress !== undefined;
    const { tally, missing } = this.#dispatcher;
    this.#run.onEvent?.({ type: "progress", tally });
    if (tally.done < tally.total) throw unfinishedRun(store.experiment, tally, missing, reason);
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
    const workers = await listWorkers(this.#redis);
    const present = this.#privateAddress ? pulledImageNames() : workers.flatMap(({ images }) => images);
    this.#dispatcher.preferImages(new Set(present));
    await this.#arms.start(this.#run.work);
    await this.#streams.reconcile();
    await this.#arms.publish();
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
        await this.#arms.publish({ all: true });
        this.#run.store.saveBegun();
        await this.#roster.update(this.#redis, this.#privateAddress !== undefined);
        pause ??= await this.#state.pauseReason();
        const live = await dispatcher.inspect({ requeue: !pause });
        if (pause && (live === 0 || this.#roster.capacity === 0)) return `Paused. ${pause}`;
      }
      await this.#arms.publish();
      if (!pause) await dispatcher.fill(Math.max(SMALLEST_WINDOW, 2 * this.#roster.capacity));
      await this.#state.want(dispatcher.wantedImages({ paused: pause !== null }));
      await dispatcher.advance();
      this.#run.onEvent?.({ type: "progress", tally: dispatcher.tally });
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
  throw new Error(`${stop.reason.message}\nRedis did not answer. ${GO_ON}`);
}
