import { type Result, summarize } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import { SET_ASIDE, type Stage } from "../queue/jobs.ts";
import type { WantedImages } from "../queue/wanted-images.ts";
import { readJournal } from "../results/folders.ts";
import { asNamed, splitByResult, taskById, titleOf } from "../results/planned-trials.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import type { OpenTrial } from "./open-trial.ts";
import type { Queues } from "./queues.ts";
import type { Tally } from "./run-events.ts";
import { DamagedJournal, type JournalStreams } from "./streams.ts";
import { GO_ON, type MissingTrial } from "./unfinished-run.ts";

interface Parts {
  store: ResultStore;
  tasks: Map<string, Task>;
  streams: JournalStreams;
  queues: Queues;
  ledgerHead: string;
  note(line: string): void;
}

/** Moves each trial from waiting to solving, to grading, to its result. */
export class Dispatcher {
  readonly missing: MissingTrial[] = [];
  readonly #parts: Parts;
  /** By key, in the order in which they are to run. */
  #unfinished: Map<string, PlannedTrial>;
  /** The stage whose job each open trial was last given. */
  readonly #queued = new Map<string, Stage>();
  /** The trials that could not go on, and that wait for all the others to end. */
  readonly #setAside = new Set<string>();
  #done = 0;

  constructor(parts: Parts, work: PlannedTrial[]) {
    this.#parts = parts;
    this.#unfinished = new Map(this.#pendingOf(work));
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

  /** Puts first the tasks whose images are there, before a pull for another task pushes them off the disk. */
  preferImages(present: ReadonlySet<string>): void {
    const rank = ([, { id }]: [string, PlannedTrial]) => (present.has(this.#imageOf(id)) ? 0 : 1);
    this.#unfinished = new Map([...this.#unfinished].sort((a, b) => rank(a) - rank(b)));
  }

  /** While the run is paused, only grading goes on. */
  wantedImages({ paused }: { paused: boolean }): WantedImages {
    const [now, later] = [new Set<string>(), new Set<string>()];
    for (const [key, { id }] of this.#unfinished) {
      const stage = this.#parts.streams.trials.get(key)?.stage;
      (stage && !(paused && stage === "solve") ? now : later).add(this.#imageOf(id));
    }
    return { now: [...now], later: [...later] };
  }

  /** Opens waiting trials until `window` are open, so that Redis holds the same for any size of run. */
  async fill(window: number): Promise<void> {
    const { store, streams } = this.#parts;
    const next: PlannedTrial[] = [];
    const othersLeft = [...this.#unfinished.keys()].some((key) => !this.#setAside.has(key));
    for (const [key, work] of this.#unfinished) {
      if (streams.trials.size + next.length >= window) break;
      if (!streams.trials.has(key) && !(othersLeft && this.#setAside.has(key))) next.push(work);
    }
    for (const { id, configFile } of next) store.saveConfigFile(id, configFile);
    await Promise.all(next.map((work) => this.#open(work)));
  }

  /** Queues the stage that each open trial has reached, and stores those that have a verdict. */
  async advance(): Promise<void> {
    const { trials } = this.#parts.streams;
    const ended = [...trials.values()].filter(({ key, stage }) => stage === "done" || !this.#unfinished.has(key));
    for (const trial of ended) this.#finish(trial);
    const adding: Promise<void>[] = [];
    for (const [key, work] of this.#unfinished) {
      const stage = trials.get(key)?.stage;
      if (stage && stage !== "done" && this.#queued.get(key) !== stage) adding.push(this.#queue(key, stage, work));
    }
    await Promise.all(adding);
    for (const trial of ended) await this.#close(trial);
  }

  /** Looks at every open trial's job: one that failed leaves its trial missing. Gives the number still live. */
  async inspect({ requeue }: { requeue: boolean }): Promise<number> {
    const { streams, queues } = this.#parts;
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
        this.#failed(trial, state.failed);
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

  titleOf(id: TrialId): string {
    return titleOf(asNamed(this.#unfinished.get(this.#parts.streams.keyOf(id)) ?? { id }));
  }

  /** Counts what `work` has of results, and gives the rest by key. */
  #pendingOf(work: PlannedTrial[]): [string, PlannedTrial][] {
    const { results, pending } = splitByResult(this.#parts.store, work);
    this.#done += results.length;
    return pending.map((item) => [this.#parts.streams.keyOf(item.id), item]);
  }

  #imageOf(id: TrialId): string {
    return taskById(this.#parts.tasks, id.task).image;
  }

  async #open({ id, opening }: PlannedTrial): Promise<void> {
    try {
      await this.#parts.streams.open(id, opening);
    } catch (error) {
      if (!(error instanceof DamagedJournal)) throw error;
      this.#giveUp(id, error.message);
    }
  }

  #failed({ id, key }: OpenTrial, reason: string): void {
    const title = this.titleOf(id);
    if (!reason.startsWith(SET_ASIDE)) this.#giveUp(id, `Every attempt failed on ${title}: ${reason}`);
    else if (this.#setAside.has(key)) this.#giveUp(id, `Paused. ${title}: ${reason.slice(SET_ASIDE.length)}`);
    else this.#setAside.add(key);
  }

  #giveUp(id: TrialId, why: string): void {
    this.missing.push({ id, why });
    this.#parts.note(`${this.titleOf(id)}: missing, and left for the next run`);
    this.#unfinished.delete(this.#parts.streams.keyOf(id));
  }

  async #queue(key: string, stage: Stage, work: PlannedTrial): Promise<void> {
    const { queues } = this.#parts;
    this.#queued.set(key, stage);
    // Attempts that were used up while no controller ran do not count against this run.
    if (typeof (await queues.state(stage, key)) === "object") await queues.remove(key);
    await queues.add(stage, key, work);
  }

  /** Stores the result of a trial that this run wants. */
  #finish(trial: OpenTrial): void {
    const { store, tasks, ledgerHead, note } = this.#parts;
    const work = this.#unfinished.get(trial.key);
    if (!work) return;
    const { id } = work;
    const task = taskById(tasks, id.task);
    const events = readJournal(store.experiment, id);
    const summary = events.length === trial.events && summarize(events);
    if (!summary) throw new Error(`The journal of ${this.titleOf(id)} changed on disk during the run. ${GO_ON}`);
    const result: Result = { version: FORMAT_VERSION, ...id, repo: task.repo, difficulty: task.difficulty, ...summary };
    store.finish(result, events, ledgerHead);
    note(`${this.titleOf(id)}: ${result.outcome}${result.exit_reason ? ` (${result.exit_reason})` : ""}`);
    this.#unfinished.delete(trial.key);
    // A rerun or another try comes next, while its image is still there.
    const following = this.#pendingOf([work]);
    if (following.length > 0) this.#unfinished = new Map([...following, ...this.#unfinished]);
  }

  async #close(trial: OpenTrial): Promise<void> {
    this.#queued.delete(trial.key);
    await Promise.all([this.#parts.queues.remove(trial.key), this.#parts.streams.close(trial)]);
  }
}
