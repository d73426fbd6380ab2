import { isDeepStrictEqual } from "node:util";
import type { Redis } from "ioredis";
import { sha256 } from "../formats/hash.ts";
import { JournalEvent, type NewEvent } from "../formats/journal.ts";
import { atMost, NO_SPEND, type Spend, sumSpend } from "../formats/spend.ts";
import { TrialId } from "../formats/trial-id.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import { type Keys, keysOf } from "../queue/redis.ts";
import { eventOf, PAGE_ENTRIES, pagesOf, type StreamEntry } from "../queue/streams.ts";
import { eachEvent, trialPath } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";
import { summarizeJournal } from "../results/unfinished.ts";
import { applyEvent, newOpenTrial, type OpenTrial, restartAfterLoss } from "./open-trial.ts";
import { restoreStream } from "./restore-stream.ts";

/** One trial's journal cannot be read. The other trials go on. */
export class DamagedJournal extends Error {}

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

type OnEvent = (trial: OpenTrial, event: JournalEvent) => void;

/** Keeps each open trial's stream and its `journal.jsonl` the same. Where they disagree, the disk is right. */
export class JournalStreams {
  readonly trials = new Map<string, OpenTrial>();
  readonly #redis: Redis;
  readonly #experiment: string;
  readonly #keys: Keys;
  readonly #store: ResultStore;
  readonly #onEvent: OnEvent;
  /** The spend of all trials that are not open. */
  #settled: Spend;
  /** Each unfinished trial's part in it, by `trialPath`. */
  readonly #resting: Map<string, Spend>;

  constructor(redis: Redis, experiment: string, store: ResultStore, onEvent: OnEvent) {
    this.#redis = redis;
    this.#experiment = experiment;
    this.#keys = keysOf(experiment);
    this.#store = store;
    this.#onEvent = onEvent;
    this.#resting = store.unfinishedSpends();
    this.#settled = sumSpend([store.finishedSpend, ...this.#resting.values()]);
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
    for (const id of ids.filter((id) => !finished(id))) {
      if (this.#store.summaryOf(id).damage) this.#store.discardJournal(id);
      await this.open(id);
    }
    for (const id of ids.filter(finished)) await this.#delete(this.keyOf(id), "any");
    for (const trial of lost) await this.#rebuild(trial);
    await this.#redis.hset(this.#keys.run, "settled", atMost(this.#settled));
  }

  /** A journal in which no agent has begun gets `opening`. Otherwise a stream that a worker is writing is left as it is. */
  async open(id: TrialId, opening?: () => NewEvent[]): Promise<void> {
    const trial = newOpenTrial(id, this.keyOf(id));
    let lastStored: JournalEvent | undefined;
    this.#store.openJournal(id);
    const { damage } = summarizeJournal(this.#store.experiment, id, (event) => {
      applyEvent(trial, event);
      lastStored = event;
    });
    if (damage) throw new DamagedJournal(damage);
    const noted = this.#store.lostFrom(id, trial.events);
    Object.assign(trial, { running: false, retrying: false });
    const inStep = await this.#catchUp(trial, lastStored);
    this.#settled = sumSpend([this.#settled, negated(this.#resting.get(trialPath(id)) ?? NO_SPEND)]);
    this.trials.set(trial.key, trial);

    const lost = noted && noted.events > trial.events && trial.stage === "solve";
    // An earlier run may have opened this journal for an agent that never began. Without the patch it would begin now.
    const patched = trial.stage === "solve" && !trial.begun ? (opening?.() ?? []) : [];
    if (inStep && !lost && patched.length === 0) return;
    const opened: NewEvent[] =
      trial.events === 0 ? [{ type: "open", version: FORMAT_VERSION, trial: trialPath(id) }] : [];
    this.#write(trial, linesOf([...opened, ...patched, ...(lost ? [restartAfterLoss(trial, noted)] : [])]));
    this.#noteBegun(trial);
    await this.#rebuild(trial);
  }

  /** Copies new events to disk, waiting up to `ms` for some. */
  async collect(ms: number): Promise<void> {
    const trials = new Map([...this.trials.values()].map((trial) => [this.#keys.journal(trial.key), trial]));
    if (trials.size === 0) return;
    const cursors = [...trials.values()].map((trial) => trial.cursor);
    const news = await this.#redis.xread("COUNT", PAGE_ENTRIES, "BLOCK", ms, "STREAMS", ...trials.keys(), ...cursors);
    for (const [stream, page] of news ?? []) {
      const trial = trials.get(stream);
      if (!trial) continue;
      await this.#copy(trial, page as StreamEntry[]);
      if (page.length === PAGE_ENTRIES) await this.#copyRest(trial);
    }
  }

  /** Frees Redis of a trial. A worker that still has it can write no more. */
  async close(trial: OpenTrial): Promise<void> {
    // A resumed trial went on under the prices that it began with, which may since have been corrected.
    this.#settled = sumSpend([this.#settled, { ...NO_SPEND, confirmed: this.#store.correctionOf(trial.id) }]);
    for (;;) {
      const { spend, events } = trial;
      if (trial.stage !== "done" && trial.begun) this.#store.flushJournal(trial.id);
      this.#settled = sumSpend([this.#settled, spend]);
      if (await this.#delete(trial.key, trial.stage === "done" ? "any" : trial.cursor)) break;
      this.#settled = sumSpend([this.#settled, negated(spend)]);
      await this.#copyRest(trial);
      if (trial.events === events) await this.#rebuild(trial);
    }
    this.#resting.set(trialPath(trial.id), trial.spend);
    this.trials.delete(trial.key);
  }

  /** Puts a stream back if Redis has lost its end. */
  async check(trial: OpenTrial): Promise<void> {
    const found = await this.#redis.xrange(this.#keys.journal(trial.key), trial.cursor, trial.cursor);
    if (found.length === 0) await this.#rebuild(trial);
  }

  /** Copies what Redis has beyond the disk. False where it has no stream that goes on from the disk's last event. */
  async #catchUp(trial: OpenTrial, lastStored: JournalEvent | undefined): Promise<boolean> {
    let skipped = 0;
    for await (const page of pagesOf(this.#redis, this.#keys.journal(trial.key))) {
      const shared = page[trial.events - 1 - skipped];
      skipped += page.length;
      if (skipped < trial.events) continue;
      if (shared && !isDeepStrictEqual(eventOf(shared), lastStored)) return false;
      trial.cursor = shared?.[0] ?? "";
      await this.#copyRest(trial);
      return true;
    }
    return false;
  }

  async #delete(key: string, cursor: string): Promise<boolean> {
    const { journal, run, open, spent, held } = this.#keys;
    const keys = [journal(key), run, open, spent, held];
    return (await this.#redis.eval(CLOSE, keys.length, ...keys, key, cursor, atMost(this.#settled))) === 1;
  }

  async #copyRest(trial: OpenTrial): Promise<void> {
    for await (const page of pagesOf(this.#redis, this.#keys.journal(trial.key), trial.cursor || "0")) {
      if (!(await this.#copy(trial, page))) return;
    }
  }

  /** False where the entries do not follow the disk's last event, and the stream was made anew. */
  async #copy(trial: OpenTrial, entries: StreamEntry[]): Promise<boolean> {
    if (entries[0]?.[1][1] !== trial.cursor) {
      await this.#rebuild(trial);
      return false;
    }
    const lines = entries.map(([, fields]) => fields[3]);
    this.#write(trial, lines);
    trial.cursor = entries.at(-1)?.[0] ?? trial.cursor;
    this.#noteBegun(trial);
    return true;
  }

  #write(trial: OpenTrial, lines: string[]): void {
    const events = lines.map((line) => JournalEvent.parse(JSON.parse(line)));
    this.#store.appendJournal(trial.id, lines);
    for (const event of events) {
      applyEvent(trial, event);
      this.#onEvent(trial, event);
    }
  }

  #noteBegun({ id, begun, events, spend }: OpenTrial): void {
    if (begun) this.#store.noteBegun({ trial: id, events, spend });
  }

  /** Makes the stream anew from the disk. */
  async #rebuild(trial: OpenTrial): Promise<void> {
    const { journal, run, open, spent, held } = this.#keys;
    const { id, key } = trial;
    // In one step, so that the trial's spend counts against the budget exactly once at every moment.
    await this.#redis.multi().hset(spent, key, atMost(trial.spend)).hset(run, "settled", atMost(this.#settled)).exec();
    trial.cursor = await restoreStream(this.#redis, journal(key), {
      read: () => eachEvent(this.#store.experiment, id),
      alongside: (step) =>
        step.hset(open, key, JSON.stringify(id)).hset(spent, key, atMost(trial.spend)).hdel(held, key),
    });
  }
}

function linesOf(events: NewEvent[]): string[] {
  return events.map((event) => JSON.stringify({ ...event, at: Date.now() }));
}

function negated(spend: Spend): Spend {
  const { confirmed, possibly_billed, in_flight, unpriced_calls } = spend;
  return {
    confirmed: -confirmed,
    possibly_billed: -possibly_billed,
    in_flight: -in_flight,
    unpriced_calls: -unpriced_calls,
  };
}
