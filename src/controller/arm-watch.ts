import { existsSync } from "node:fs";
import type { Redis } from "ioredis";
import { servingNotices } from "../analysis/serving.ts";
import {
  type ArmEvidence,
  evidenceAfter,
  evidenceHash,
  evidenceKey,
  NO_TRIAL_EVIDENCE,
  noArmEvidence,
  withTrial,
} from "../formats/evidence.ts";
import type { JournalEvent } from "../formats/journal.ts";
import type { Measures } from "../formats/measures.ts";
import type { Result } from "../formats/result.ts";
import { addServing, NO_SERVING, type Serving, servingReader } from "../formats/serving.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { type ConfigId, configPath, readConfigFile, trialPath } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import { summarizeJournal } from "../results/unfinished.ts";

interface WatchedArm {
  name: string;
  evidence: ArmEvidence;
  serving: Serving;
  announced: Set<string>;
  /** What Redis was last given. */
  published?: string;
}

/** The finished trials that show the most are those that are first by each of these. */
const TELLING: ((measures: Measures) => number)[] = [
  () => 0,
  (measures) => measures.peak_tokens,
  (measures) => measures.steps,
  (measures) => measures.compactions + measures.trims,
];
const TASKS_READ = 3;

/**
 * Follows what each arm's trials show of its server: for workers, who judge a refusal by it, and for the user, who
 * is told of a changed model or a cold cache. It is rebuilt from the disk at each start, so it outlasts Redis.
 */
export class ArmWatch {
  readonly #redis: Redis;
  readonly #hash: string;
  readonly #store: ResultStore;
  readonly #note: (text: string) => void;
  /** By `evidenceKey`. */
  readonly #arms = new Map<string, WatchedArm>();
  readonly #armsByFolder = new Map<string, WatchedArm | undefined>();
  readonly #readers = new Map<string, (event: JournalEvent) => Serving>();

  constructor(redis: Redis, experiment: string, store: ResultStore, note: (text: string) => void) {
    this.#redis = redis;
    this.#hash = evidenceHash(experiment);
    this.#store = store;
    this.#note = note;
  }

  async start(work: readonly PlannedTrial[]): Promise<void> {
    const since = Date.now();
    for (const { id, configFile } of new Map(work.map((trial) => [folderOf(trial.id), trial])).values()) {
      if (configFile.source !== "agent") continue;
      const arm = { name: id.arm, evidence: noArmEvidence(since), serving: NO_SERVING, announced: new Set<string>() };
      this.#arms.set(evidenceKey(id, configFile.config.model), arm);
    }
    const finished = [...this.#store.results.values()].filter(({ run }) => !run);
    for (const arm of this.#arms.values()) {
      const results = finished.filter((result) => this.#armOf(result) === arm);
      arm.serving = results.map(({ measures }) => measures?.serving ?? NO_SERVING).reduce(addServing, NO_SERVING);
      for (const result of mostTelling(results)) this.#replay(result);
    }
    for (const id of this.#store.unfinished()) {
      const arm = this.#armOf(id);
      if (arm) arm.serving = addServing(arm.serving, this.#replay(id));
    }
    await this.publish();
  }

  observe(id: TrialId, event: JournalEvent): void {
    const arm = this.#armOf(id);
    if (!arm) return;
    arm.serving = addServing(arm.serving, this.#read(arm, id, event));
    if (event.type !== "call" && event.type !== "exit") return;
    for (const [topic, notice] of servingNotices(arm.name, arm.serving)) {
      // Some models cache nothing until a prompt has thousands of tokens, so early misses say little.
      if (arm.announced.has(topic) || (topic === "cache" && event.type !== "exit")) continue;
      this.#note(notice);
      arm.announced.add(topic);
    }
  }

  /** Writes what has changed or, in case Redis has lost it, `all`. */
  async publish({ all = false } = {}): Promise<void> {
    const fields: Record<string, string> = {};
    for (const [key, arm] of this.#arms) {
      const text = JSON.stringify(arm.evidence);
      if (all || text !== arm.published) fields[key] = text;
      arm.published = text;
    }
    if (Object.keys(fields).length > 0) await this.#redis.hset(this.#hash, fields);
  }

  async clear(): Promise<void> {
    await this.#redis.del(this.#hash);
  }

  #replay(id: TrialId): Serving {
    const arm = this.#armOf(id) as WatchedArm;
    let serving = NO_SERVING;
    summarizeJournal(this.#store.experiment, id, (event) => {
      serving = addServing(serving, this.#read(arm, id, event));
    });
    return serving;
  }

  #read(arm: WatchedArm, id: TrialId, event: JournalEvent): Serving {
    const path = trialPath(id);
    const reader = this.#readers.get(path) ?? trialReader(arm, id.task);
    if (event.type === "verdict") this.#readers.delete(path);
    else this.#readers.set(path, reader);
    return reader(event);
  }

  #armOf(id: ConfigId): WatchedArm | undefined {
    const { experiment } = this.#store;
    const folder = folderOf(id);
    if (!this.#armsByFolder.has(folder) && existsSync(configPath(experiment, id))) {
      const file = readConfigFile(experiment, id);
      this.#armsByFolder.set(
        folder,
        file.source === "agent" ? this.#arms.get(evidenceKey(id, file.config.model)) : undefined,
      );
    }
    return this.#armsByFolder.get(folder);
  }
}

/** Adds one trial's events to its arm's evidence, and gives what each says of how it was served. */
function trialReader(arm: WatchedArm, task: string): (event: JournalEvent) => Serving {
  const servingOf = servingReader();
  let evidence = NO_TRIAL_EVIDENCE;
  let doubtedBefore = false;
  return (event) => {
    const before = evidence;
    evidence = evidenceAfter(before, event);
    if (evidence !== before) arm.evidence = withTrial(arm.evidence, task, evidence);
    if (event.type === "doubt") {
      const isNew = !doubtedBefore && event.at >= arm.evidence.since;
      if (isNew) arm.evidence = { ...arm.evidence, doubted: [...new Set([...arm.evidence.doubted, task])] };
      doubtedBefore = true;
    }
    return servingOf(event);
  };
}

/** A few journals show all that an arm's finished trials can, so a large run resumes as quickly as a small one. */
function mostTelling(results: readonly Result[]): Set<Result> {
  const chosen = TELLING.flatMap((rank) => {
    const value = ({ measures }: Result) => (measures ? rank(measures) : -1);
    const byTask = new Map<string, Result>();
    for (const result of results.toSorted((a, b) => value(b) - value(a))) {
      if (byTask.size < TASKS_READ && !byTask.has(result.task)) byTask.set(result.task, result);
    }
    return [...byTask.values()];
  });
  return new Set(chosen);
}

function folderOf({ split, arm, config }: ConfigId): string {
  return `${split}/${arm}/${config}`;
}
