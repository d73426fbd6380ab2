import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { sha256 } from "../formats/hash.ts";
import { pulledImageNames } from "../formats/pulled-images.ts";
import { readEntries } from "../ledger/ledger.ts";
import { checkLock, workFolder } from "../ledger/lock.ts";
import { listWorkers, withdraw } from "../queue/workers.ts";
import { ArmWatch } from "./arm-watch.ts";
import type { Assignment } from "./controller.ts";
import { Dispatcher } from "./dispatcher.ts";
import type { LocalWorker } from "./local-worker.ts";
import { Queues } from "./queues.ts";
import { Roster } from "./roster.ts";
import { RunState } from "./run-state.ts";
import { JournalStreams } from "./streams.ts";
import { unfinishedRun } from "./unfinished-run.ts";

const SMALLEST_WINDOW = 128;
const INSPECT_MS = 1000;
// Events are copied in batches, so that the controller leaves the processor to the trials. While workers have jobs in
// the queue, none of them waits for the controller, and the batches can be longer.
const BATCH_MS = { jobsQueued: 100, otherwise: 25 };

/** Keeps the queues filled and copies what the workers write, until every trial has a result or the run must stop. */
export class RunLoop {
  /** The private Redis holds nothing that the disk lacks. */
  drained = false;
  readonly #assignment: Assignment;
  readonly #redis: Redis;
  /** Absent on a fleet. Where there is one, the Redis is private too. */
  readonly #worker: LocalWorker | undefined;
  readonly #state: RunState;
  readonly #streams: JournalStreams;
  readonly #queues: Queues;
  readonly #dispatcher: Dispatcher;
  readonly #roster: Roster;
  readonly #arms: ArmWatch;

  constructor(assignment: Assignment, redis: Redis, worker: LocalWorker | undefined) {
    const { store, plan, tasks } = assignment;
    const hashes = readEntries(store.experiment).map((entry) => entry.hash);
    const controller = sha256(hostname() + workFolder(store.experiment)).slice(0, 16);
    // `try` runs before there is a ledger.
    const experiment = hashes[0]?.slice(0, 16) ?? controller;
    const sender = { name: store.experiment.name, experiment, controller };
    const note = (text: string) => assignment.onEvent?.({ type: "note", text });
    this.#assignment = assignment;
    this.#redis = redis;
    this.#worker = worker;
    this.#state = new RunState(redis, plan, sender);
    this.#arms = new ArmWatch(redis, experiment, store, note);
    this.#streams = new JournalStreams(redis, experiment, store, ({ id }, event) => {
      const title = this.#dispatcher.titleOf(id);
      assignment.onEvent?.({ type: "journal", trial: id, title, event });
      this.#arms.observe(id, event);
      if (event.type === "fault") note(`${title}: ${event.message}`);
    });
    this.#queues = new Queues(redis, plan, tasks, sender);
    this.#roster = new Roster(plan, note);
    const parts = { store, tasks, streams: this.#streams, queues: this.#queues, ledgerHead: hashes.at(-1) ?? "", note };
    this.#dispatcher = new Dispatcher(parts, assignment.work);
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
      await this.#worker?.[Symbol.asyncDispose]();
    }
    const { store } = this.#assignment;
    checkLock(store.experiment);
    this.#assignment.keepPins(await this.#state.newPins());
    // A fleet's calls in flight are worth keeping, so an interrupted run leaves its streams there.
    if (this.#worker || !stop.aborted) {
      await this.#dispatcher.closeAll();
      await this.#state.clear();
      await this.#arms.clear();
    }
    store.saveBegun();
    this.drained = this.#worker !== undefined;
    const { tally, missing } = this.#dispatcher;
    this.#assignment.onEvent?.({ type: "progress", tally });
    if (tally.done < tally.total) throw unfinishedRun(store.experiment, tally, missing, reason);
  }

  /** Takes up whatever an earlier run left in Redis, and takes back the trials that are no longer wanted. */
  async #takeOver(): Promise<void> {
    if (this.#worker) {
      await this.#queues.empty();
      for (const { id } of await listWorkers(this.#redis)) await withdraw(this.#redis, id);
    }
    const workers = await listWorkers(this.#redis);
    const present = this.#worker ? pulledImageNames() : workers.flatMap(({ images }) => images);
    this.#dispatcher.preferImages(new Set(present));
    await this.#arms.start(this.#assignment.work);
    await this.#streams.reconcile();
    await this.#arms.publish();
    await this.#dispatcher.advance();
    await this.#state.unpause();
    this.#worker?.begin();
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
        this.#assignment.store.saveBegun();
        await this.#roster.update(this.#redis, this.#worker !== undefined);
        pause ??= await this.#state.pauseReason();
        const live = await dispatcher.inspect({ requeue: !pause });
        if (pause && (live === 0 || this.#roster.capacity === 0)) return `Paused. ${pause}`;
      }
      await this.#arms.publish();
      if (!pause) await dispatcher.fill(Math.max(SMALLEST_WINDOW, 2 * this.#roster.capacity));
      await this.#state.want(dispatcher.wantedImages({ paused: pause !== null }));
      await dispatcher.advance();
      this.#assignment.onEvent?.({ type: "progress", tally: dispatcher.tally });
      await this.#streams.collect(250);
      await dispatcher.advance();
      const { total, done, missing, running } = dispatcher.tally;
      await sleep(total - done - missing > running + 1 ? BATCH_MS.jobsQueued : BATCH_MS.otherwise);
    }
    return undefined;
  }
}
