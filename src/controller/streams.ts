import { isDeepStrictEqual } from "node:util";
import type { Redis } from "ioredis";
import { sha256 } from "../formats/hash.ts";
import type { NewEvent } from "../formats/journal.ts";
import { JournalEvent } from "../formats/journal.ts";
import { TrialId } from "../formats/result.ts";
import { atMost, NO_SPEND, type Spend, spendAfter, sumSpend } from "../formats/spend.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import type { Stage } from "../queue/jobs.ts";
import { type Keys, keysOf, readStream, type StreamEntry } from "../queue/redis.ts";
import { trialPath } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";

/** A trial whose journal is in Redis as well as on disk. */
export interface OpenTrial {
  id: TrialId;
  key: string;
  /** The id of the last stream entry that is on disk. */
  cursor: string;
  spend: Spend;
  stage: Stage | "done";
  running: boolean;
  /** Its last model call failed. */
  retrying: boolean;
}

const IDLE = { running: false, retrying: false };

// Deletes a stream only if all of it is on disk, and moves its spend to the settled sum in the same step.
const CLOSE = `
local stream, run, open, spent, held = unpack(KEYS)
local trial, cursor, settled = unpack(ARGV)
local last = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
if last and cursor ~= 'any' and last[1] ~= cursor then return 0 end
redis.call('DEL', stream)
for _, key in ipairs({open, spent, held}) do redis.call('HDEL', key, trial) end
redis.call('HSET', run, 'settled', settled)
return 1`;

/** Keeps each open trial's stream and its `journal.jsonl` the same. Where they disagree, the disk is right. */
export class Streams {
  readonly trials = new Map<string, OpenTrial>();
  readonly #redis: Redis;
  readonly #experiment: string;
  readonly #keys: Keys;
  readonly #store: ResultStore;
  readonly #onEvent: (trial: OpenTrial, event: JournalEvent) => void;
  /** The spend of all trials that are not open. */
  #settled: Spend;

  constructor(
    redis: Redis,
    experiment: string,
    store: ResultStore,
    onEvent: (trial: OpenTrial, event: JournalEvent) => void,
  ) {
    this.#redis = redis;
    this.#experiment = experiment;
    this.#keys = keysOf(experiment);
    this.#store = store;
    this.#onEvent = onEvent;
    this.#settled = store.spend();
  }

  keyOf(id: TrialId): string {
    return `t${sha256(`${this.#experiment}/${trialPath(id)}`).slice(0, 24)}`;
  }

  get spend(): Spend {
    return sumSpend([this.#settled, ...[...this.trials.values()].map((trial) => trial.spend)]);
  }

  /** Takes in the streams that an earlier controller left, and puts back any that Redis has lost. */
  async reconcile(): Promise<void> {
    const listed = await this.#redis.hgetall(this.#keys.open);
    const lost = [...this.trials.values()].filter((trial) => !listed[trial.key]);
    const left = Object.entries(listed).filter(([key]) => !this.trials.has(key));
    const ids = left.map(([, text]) => TrialId.parse(JSON.parse(text)));
    const finished = (id: TrialId) => this.#store.results.has(trialPath(id));
    for (const id of ids) if (!finished(id)) await this.open(id);
    for (const id of ids) if (finished(id)) await this.#delete(this.keyOf(id), "any");
    await Promise.all(lost.map((trial) => this.#rebuild(trial)));
    await this.#redis.hset(this.#keys.run, "settled", atMost(this.#settled));
  }

  /** A new journal starts with `opening`. A stream that a worker is writing is left as it is. */
  async open(id: TrialId, opening?: () => NewEvent[]): Promise<OpenTrial> {
    const key = this.keyOf(id);
    const entries = await readStream(this.#redis, this.#keys.journal(key));
    const stored = this.#store.openJournal(id);
    const trial: OpenTrial = { id, key, cursor: "", spend: NO_SPEND, stage: "solve", ...IDLE };
    for (const event of stored) follow(trial, event);
    Object.assign(trial, IDLE);
    this.#settled = sumSpend([this.#settled, negated(trial.spend)]);
    this.trials.set(key, trial);

    const shared = entries[stored.length - 1];
    if (stored.length === 0 ? entries.length > 0 : shared && isDeepStrictEqual(eventOf(shared), stored.at(-1))) {
      trial.cursor = shared?.[0] ?? "";
      await this.#copy(trial, entries.slice(stored.length));
    } else {
      if (stored.length === 0) this.#write(trial, firstLines(id, opening?.() ?? []));
      await this.#rebuild(trial);
    }
    return trial;
  }

  /** Copies new events to disk, waiting up to `ms` for some. */
  async collect(ms: number): Promise<void> {
    const trials = new Map([...this.trials.values()].map((trial) => [this.#keys.journal(trial.key), trial]));
    if (trials.size === 0) return;
    const cursors = [...trials.values()].map((trial) => trial.cursor);
    const news = await this.#redis.xread("BLOCK", ms, "STREAMS", ...trials.keys(), ...cursors);
    for (const [stream, entries] of news ?? []) {
      const trial = trials.get(stream);
      if (trial) await this.#copy(trial, entries as StreamEntry[]);
    }
  }

  /** Frees Redis of a trial. A worker that still has it can write no more. */
  async close(trial: OpenTrial): Promise<void> {
    for (;;) {
      const { spend } = trial;
      this.#settled = sumSpend([this.#settled, spend]);
      if (await this.#delete(trial.key, trial.stage === "done" ? "any" : trial.cursor)) break;
      this.#settled = sumSpend([this.#settled, negated(spend)]);
      const news = await this.#redis.xread("STREAMS", this.#keys.journal(trial.key), trial.cursor);
      const rest = news?.[0]?.[1] ?? [];
      await (rest.length > 0 ? this.#copy(trial, rest as StreamEntry[]) : this.#rebuild(trial));
    }
    this.trials.delete(trial.key);
  }

  /** Puts a stream back if Redis has lost its end. */
  async check(trial: OpenTrial): Promise<void> {
    const found = await this.#redis.xrange(this.#keys.journal(trial.key), trial.cursor, trial.cursor);
    if (found.length === 0) await this.#rebuild(trial);
  }

  async #delete(key: string, cursor: string): Promise<boolean> {
    const { journal, run, open, spent, held } = this.#keys;
    const keys = [journal(key), run, open, spent, held];
    return (await this.#redis.eval(CLOSE, keys.length, ...keys, key, cursor, atMost(this.#settled))) === 1;
  }

  async #copy(trial: OpenTrial, entries: StreamEntry[]): Promise<void> {
    const [first, last] = [entries[0], entries.at(-1)];
    if (!first || !last) return;
    if (first[1][1] !== trial.cursor) return this.#rebuild(trial);
    this.#write(
      trial,
      entries.map(([, fields]) => fields[3]),
    );
    trial.cursor = last[0];
  }

  #write(trial: OpenTrial, lines: string[]): void {
    const events = lines.map((line) => JournalEvent.parse(JSON.parse(line)));
    this.#store.appendJournal(trial.id, lines);
    for (const event of events) {
      follow(trial, event);
      this.#onEvent(trial, event);
    }
  }

  /** Makes the stream anew from the disk. */
  async #rebuild(trial: OpenTrial): Promise<void> {
    const { journal, run, open, spent, held } = this.#keys;
    const [stream, epoch] = [journal(trial.key), Date.now()];
    const steps = this.#redis.multi().del(stream);
    trial.cursor = "";
    for (const [index, event] of this.#store.openJournal(trial.id).entries()) {
      steps.xadd(stream, `${epoch}-${index}`, "prev", trial.cursor, "event", JSON.stringify(event));
      trial.cursor = `${epoch}-${index}`;
    }
    steps.hset(open, trial.key, JSON.stringify(trial.id)).hdel(held, trial.key);
    await steps.hset(spent, trial.key, atMost(trial.spend)).hset(run, "settled", atMost(this.#settled)).exec();
  }
}

function firstLines(id: TrialId, opening: NewEvent[]): string[] {
  const open: NewEvent = { type: "open", version: FORMAT_VERSION, trial: trialPath(id) };
  return [open, ...opening].map((event) => JSON.stringify({ ...event, at: Date.now() }));
}

function follow(trial: OpenTrial, event: JournalEvent): void {
  trial.spend = spendAfter(trial.spend, event);
  trial.running = !["open", "fault", "exit", "verdict"].includes(event.type);
  if (event.type !== "files") trial.retrying = event.type === "call_failed" && !event.overflow;
  if (event.type === "exit") trial.stage = "grade";
  if (event.type === "verdict") trial.stage = "done";
}

function eventOf([, fields]: StreamEntry): JournalEvent {
  return JournalEvent.parse(JSON.parse(fields[3]));
}

function negated(spend: Spend): Spend {
  return Object.fromEntries(Object.entries(spend).map(([key, value]) => [key, -value])) as Spend;
}
