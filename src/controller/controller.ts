// The controller is the process that the user started. It queues a job for each trial that lacks a result, copies
// what workers write from Redis to disk, and is the only writer of `results/`. This file sets a run up and takes it
// down, and run-loop.ts does the rest.

import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Pins, Plan } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import { workFolder } from "../ledger/lock.ts";
import { connectRedis, FIRST_RETRY_MS } from "../queue/redis.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import { startLocalWorker } from "./local-worker.ts";
import { launchPrivateRedis } from "./private-redis.ts";
import type { RunEvent } from "./run-events.ts";
import { asRedisRefusal, GO_ON } from "./unfinished-run.ts";

export interface RunOptions {
  /** A fleet's Redis. Without it, trials run on a private Redis and a local worker. */
  redis?: string;
  /** How many containers the local worker runs at once. By default, as many as the machine and the model allow. */
  concurrency?: number;
  /** Stops the run, which the same call then resumes. */
  signal?: AbortSignal;
  onEvent?(event: RunEvent): void;
}

/** The trials that one call is to finish, with what they need. */
export interface Assignment extends RunOptions {
  store: ResultStore;
  plan: Plan;
  tasks: Map<string, Task>;
  work: PlannedTrial[];
  /** Gets what workers pinned, before Redis forgets it. */
  keepPins(pins: Pins): void;
}

/** Gives every trial of the assignment a result, or throws and says what is left. The caller holds the lock. */
export async function runTrials(assignment: Assignment): Promise<void> {
  const { store, signal = new AbortController().signal, onEvent } = assignment;
  store.prepare();
  const folder = workFolder(store.experiment);
  await using own = assignment.redis ? undefined : await launchPrivateRedis(folder);
  await using worker = own && startLocalWorker(own.address, assignment.concurrency);
  // Only now, so that Redis starts and the worker loads its libraries while this process loads its own.
  const { RunLoop } = await import("./run-loop.ts");
  await own?.ready(signal);
  using redis = await connectRedis(own?.address ?? assignment.redis ?? "");
  redis.on("reconnecting", (delayMs: number) => {
    if (delayMs === FIRST_RETRY_MS) onEvent?.({ type: "note", text: "Redis does not answer; waiting for it." });
  });
  const stop = own ? AbortSignal.any([signal, own.failed]) : signal;
  const loop = new RunLoop(assignment, redis, worker);
  try {
    await Promise.race([loop.run(stop), giveUpOnRedis(redis, stop)]);
  } catch (error) {
    throw asRedisRefusal(error);
  } finally {
    await worker?.[Symbol.asyncDispose]();
    redis.disconnect();
    await own?.[Symbol.asyncDispose]();
    if (loop.drained) rmSync(folder, { recursive: true, force: true });
  }
}

/** Commands wait for an absent Redis without end, which must not keep a stopped run alive. */
async function giveUpOnRedis(redis: Redis, stop: AbortSignal): Promise<never> {
  if (!stop.aborted) await once(stop, "abort");
  do await sleep(1000, undefined, { ref: false });
  while (redis.status === "ready");
  throw new Error(`${stop.reason.message}\nRedis did not answer. ${GO_ON}`);
}
