import { type Result, summarize } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import type { Stage } from "../queue/jobs.ts";
import { readJournal } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";
import { type PlannedTrial, splitByResult, taskOf, titleOf } from "./planned-trials.ts";
import type { Queues } from "./queues.ts";
import type { Tally } from "./run-events.ts";
import type { OpenTrial, Streams } from "./streams.ts";

interface Parts {
  store: ResultStore;
  tasks: Map<string, Task>;
  streams: Streams;
  queues: Queues;
  ledgerHead: string;
  note(line: string): void;
}

/** Moves each trial from waiting to solving, to grading, to its result. */
export class Dispatcher {
  /** Why each trial that used up its attempts failed. */
  readonly missing: string[] = [];
  readonly #parts: Parts;
  /** By key, in the order in which they are to run. */
  readonly #unfinished = new Map<string, PlannedTrial>();
  /** The stage whose job each open trial was last given. */
  readonly #queued = new Map<string, Stage>();
  #done = 0;

  constructor(parts: Parts, work: PlannedTrial[]) {
    this.#parts = parts;
    this.#add(work);
  }

  get finished(): boolean {
    return this.#unfinished.size === 0;
  }

  get tally(): Tally {
    const { streams } = this.#parts;
    const [done, missing] = [this.#done, this.missing.length];
    const count = (state: "running" | "retrying") =>
      [...streams.trials.values()].filter((trial) => trial[state]).length;
    const [running, retrying] = [count("running"), count("retrying")];
    return { total: done + missing + this.#unfinished.size, done, running, retrying, missing, spend: streams.spend };
  }

  /** Opens waiting trials until `window` are open, so that Redis holds the same for any size of run. */
  async fill(window: number): Promise<void> {
    const { store, streams } = this.#parts;
    const next: PlannedTrial[] = [];
    for (const [key, work] of this.#unfinished) {
      if (streams.trials.size + next.length >= window) break;
      if (!streams.trials.has(key)) next.push(work);
    }
    for (const { id, configFile } of next) store.saveConfigFile(id, configFile);
    await Promise.all(next.map(({ id, opening }) => streams.open(id, opening)));
  }

  /** Queues the stage that each open trial has reached, and stores those that have a verdict. */
  async advance(): Promise<void> {
    const adding: Promise<void>[] = [];
    const ended: OpenTrial[] = [];
    for (const trial of this.#parts.streams.trials.values()) {
      const work = this.#unfinished.get(trial.key);
      if (work && trial.stage === "done") this.#finish(trial, work);
      if (!work || trial.stage === "done") ended.push(trial);
      else if (this.#queued.get(trial.key) !== trial.stage) adding.push(this.#queue(trial, trial.stage, work));
    }
    await Promise.all(adding);
    for (const trial of ended) await this.#close(trial);
  }

  /** Looks at every open trial's job: one that failed leaves its trial missing. Gives the number still live. */
  async inspect({ requeue }: { requeue: boolean }): Promise<number> {
    const { streams, queues, note } = this.#parts;
    const jobs = [...this.#queued].map(async ([key, stage]) => ({ key, stage, state: await queues.state(stage, key) }));
    const states = await Promise.all(jobs);
    // A job may be gone because it has just ended its stage.
    await streams.collect(1);
    let live = 0;
    for (const { key, stage, state } of states) {
      const [trial, work] = [streams.trials.get(key), this.#unfinished.get(key)];
      if (!trial || !work) continue;
      if (state === "live" || trial.stage !== stage) {
        live += 1;
      } else if (state !== "gone") {
        this.missing.push(`${titleOf(trial.id)}: ${state.failed}`);
        note(`${titleOf(trial.id)}: missing, as every attempt failed`);
        this.#unfinished.delete(key);
        await this.#close(trial);
      } else if (requeue) {
        await streams.check(trial);
        await queues.add(stage, key, work);
      }
    }
    return live;
  }

  async closeAll(): Promise<void> {
    for (const trial of this.#parts.streams.trials.values()) await this.#close(trial);
  }

  #add(work: PlannedTrial[]): void {
    const { results, pending } = splitByResult(this.#parts.store, work);
    this.#done += results.length;
    for (const item of pending) this.#unfinished.set(this.#parts.streams.keyOf(item.id), item);
  }

  async #queue({ key }: OpenTrial, stage: Stage, work: PlannedTrial): Promise<void> {
    const { queues } = this.#parts;
    this.#queued.set(key, stage);
    // Attempts that were used up while no controller ran do not count against this run.
    if (typeof (await queues.state(stage, key)) === "object") await queues.remove(key);
    await queues.add(stage, key, work);
  }

  #finish({ key }: OpenTrial, work: PlannedTrial): void {
    const { store, tasks, ledgerHead, note } = this.#parts;
    const { id } = work;
    const task = taskOf(tasks, id.task);
    const events = readJournal(store.experiment, id);
    const summary = summarize(events);
    if (!summary) throw new Error(`The journal of ${titleOf(id)} changed on disk during the run.`);
    const result: Result = { version: FORMAT_VERSION, ...id, repo: task.repo, difficulty: task.difficulty, ...summary };
    store.finish(result, events, ledgerHead);
    note(`${titleOf(id)}: ${result.outcome}${result.exit_reason ? ` (${result.exit_reason})` : ""}`);
    this.#unfinished.delete(key);
    this.#add([work]);
  }

  async #close(trial: OpenTrial): Promise<void> {
    this.#queued.delete(trial.key);
    await Promise.all([this.#parts.queues.remove(trial.key), this.#parts.streams.close(trial)]);
  }
}
