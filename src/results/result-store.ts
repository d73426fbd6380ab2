// This folder reads and writes `results/NAME`: a folder for each trial, and an index of the finished ones. This file is
// the store. trial-finder.ts finds which stored trials serve a plan, and planned-trials.ts what is left to run.

import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { appendToChain, type Link } from "../formats/chain.ts";
import type { ConfigFile } from "../formats/config-file.ts";
import { writingTo } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashText } from "../formats/hash.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { parseJson } from "../formats/json.ts";
import { damaged, hashTextFile, mendLastLine, parseStored } from "../formats/jsonl.ts";
import { keepInGit } from "../formats/keep-in-git.ts";
import type { Plan } from "../formats/plan.ts";
import { Result } from "../formats/result.ts";
import { NO_SPEND, type Spend, spendAfter, sumSpend } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";
import type { UnfinishedTrial } from "../formats/unfinished.ts";
import { FORMAT_VERSION, refuseNewer } from "../formats/version.ts";
import { readEntries } from "../ledger/ledger.ts";
import { checkLock } from "../ledger/lock.ts";
import { howToExclude } from "./exclusion-advice.ts";
import { type ConfigId, configPath, listTrials, trialFile, trialPath } from "./folders.ts";
import { priceCorrection } from "./repricing.ts";
import { indexFile, readIndex } from "./results-index.ts";
import { type JournalSummary, readUnfinished, summarizeJournal, writeUnfinished } from "./unfinished.ts";

/** An experiment's `results/NAME`. Only the holder of the experiment's lock may write. */
export class ResultStore {
  readonly experiment: Experiment;
  /** The finished trials, by `trialPath`. */
  readonly results = new Map<string, Result>();
  /** The index's length and last entry. */
  entries: number;
  last: Link | undefined;
  /** The sum of the index's entries, and what corrected prices add to it. */
  #indexedSpend: Spend;
  #priceCorrection = 0;
  #pricedBy: Pick<Plan, "arms"> | undefined;
  /** The trials whose spend is in the index, and that will not run again. */
  readonly #settled = new Set<string>();
  readonly #summaries = new Map<string, JournalSummary>();
  #begun?: Map<string, UnfinishedTrial>;
  #begunChanged = false;
  #writable = false;

  /** Refuses results that differ from the index, so that no number rests on an edited or deleted trial. */
  constructor(experiment: Experiment) {
    const index = readIndex(experiment);
    this.experiment = experiment;
    this.entries = index.length;
    this.last = index.at(-1);
    this.#indexedSpend = sumSpend(index.map((entry) => entry.spend));
    // A tuning trial may be deleted and run again: its last entry counts.
    for (const [path, entry] of new Map(index.map((entry) => [trialPath(entry.trial), entry]))) {
      const result = readResult(experiment, entry);
      if (result) this.results.set(path, result);
      if (result || entry.trial.split === "formal") this.#settled.add(path);
    }
  }

  /** From now on, spend counts at this plan's prices wherever those are higher. Gives the dollars that this adds. */
  correctPrices(plan: Pick<Plan, "arms">): number {
    this.#pricedBy = plan;
    this.#priceCorrection = priceCorrection(this.experiment, this.results.values(), plan);
    return this.#priceCorrection;
  }

  /** What the corrected prices add to one trial. It counts once the trial has finished. */
  correctionOf(id: TrialId): number {
    const result = this.results.get(trialPath(id));
    return result && this.#pricedBy ? priceCorrection(this.experiment, [result], this.#pricedBy) : 0;
  }

  get finishedSpend(): Spend {
    return { ...this.#indexedSpend, confirmed: this.#indexedSpend.confirmed + this.#priceCorrection };
  }

  unfinished(): TrialId[] {
    return listTrials(this.experiment).filter((id) => !this.#settled.has(trialPath(id)));
  }

  /** All that the experiment has spent, in every split and configuration. */
  spend(): Spend {
    return sumSpend([this.finishedSpend, ...this.unfinishedSpends().values()]);
  }

  /** By `trialPath`. A trial whose journal was deleted or damaged has spent what was noted of it. */
  unfinishedSpends(): Map<string, Spend> {
    const ids = [...this.unfinished(), ...this.begun().map(({ trial }) => trial)];
    const spendOf = (id: TrialId) => {
      const journal = this.summaryOf(id);
      return (this.lostFrom(id, journal.events) ?? journal).spend;
    };
    return new Map(ids.map((id) => [trialPath(id), spendOf(id)]));
  }

  summaryOf(id: TrialId): JournalSummary {
    const summary = this.#summaries.get(trialPath(id)) ?? summarizeJournal(this.experiment, id);
    this.#summaries.set(trialPath(id), summary);
    return summary;
  }

  /** The unfinished trials that have called their model, as last noted. */
  begun(): UnfinishedTrial[] {
    return [...this.#begunByPath().values()];
  }

  /** What was noted of a trial, if that is more than the `events` that its journal now has. */
  lostFrom(id: TrialId, events: number): UnfinishedTrial | undefined {
    const noted = this.#begunByPath().get(trialPath(id));
    return noted && noted.events > events ? noted : undefined;
  }

  /** It reaches the disk with the next `saveBegun`. */
  noteBegun(trial: UnfinishedTrial): void {
    this.#begunByPath().set(trialPath(trial.trial), trial);
    this.#begunChanged = true;
  }

  saveBegun(): void {
    checkLock(this.experiment);
    if (this.#begunChanged) writeUnfinished(this.experiment, this.begun());
    this.#begunChanged = false;
  }

  /** Readies the folder for writing, or says why it cannot be written. */
  prepare(): void {
    if (this.#writable) return;
    writingTo(this.experiment.resultsFolder, () => {
      keepInGit(this.experiment.resultsFolder);
      mendLastLine(indexFile(this.experiment));
    });
    this.#writable = true;
  }

  saveConfigFile(id: ConfigId, configFile: ConfigFile): void {
    const file = configPath(this.experiment, id);
    if (!existsSync(file)) writeWhole(file, `${JSON.stringify(configFile, null, 2)}\n`);
  }

  /** Readies a journal for `appendJournal`. */
  openJournal(id: TrialId): void {
    this.#changeJournal(id, mendLastLine);
  }

  appendJournal(id: TrialId, lines: string[]): void {
    this.#changeJournal(id, (file) => {
      for (const line of lines) appendFileSync(file, `${line}\n`);
    });
  }

  /** Makes the journal safe from a power cut. */
  flushJournal(id: TrialId): void {
    this.#changeJournal(id, (file) => appendFileSync(file, "", { flush: true }));
  }

  /** For a damaged journal that is to be copied anew from Redis. */
  discardJournal(id: TrialId): void {
    this.#changeJournal(id, rmSync);
  }

  /** `events` is the trial's whole journal, already appended; an imported outcome has none. */
  finish(result: Result, events: readonly JournalEvent[], ledgerHead: string): void {
    this.prepare();
    const files: Record<string, string> = {};
    if (events.length > 0) {
      this.flushJournal(result);
      files["journal.jsonl"] = hashTextFile(trialFile(this.experiment, result, "journal.jsonl"));
    }
    for (const [path, text] of filesOf(result, events)) {
      writeWhole(trialFile(this.experiment, result, path), text);
      files[path] = hashText(text);
    }
    const { split, arm, config, task, repeat, code } = result;
    const spend = events.reduce(spendAfter, NO_SPEND);
    const trial = { split, arm, config, task, repeat };
    const entry = { version: FORMAT_VERSION, trial, files, code, ledger: ledgerHead, spend };
    const index = indexFile(this.experiment);
    this.last = writingTo(index, () => appendToChain(index, this.last, entry));
    this.entries += 1;
    this.#indexedSpend = sumSpend([this.#indexedSpend, spend]);
    this.results.set(trialPath(result), result);
    this.#priceCorrection += this.correctionOf(result);
    if (this.#begunByPath().delete(trialPath(result))) this.#begunChanged = true;
    this.#settled.add(trialPath(result));
  }

  #changeJournal(id: TrialId, change: (file: string) => void): void {
    const file = trialFile(this.experiment, id, "journal.jsonl");
    checkLock(this.experiment);
    this.#summaries.delete(trialPath(id));
    writingTo(file, () => change(file));
  }

  #begunByPath(): Map<string, UnfinishedTrial> {
    if (this.#begun) return this.#begun;
    const noted = readUnfinished(this.experiment);
    this.#begun = new Map([...noted].filter(([path]) => !this.#settled.has(path)));
    this.#begunChanged = this.#begun.size < noted.size;
    return this.#begun;
  }
}

/** The files that follow from a journal, by their path in the trial's folder. */
export function filesOf(result: Result, events: readonly JournalEvent[]): Map<string, string> {
  const files = new Map<string, string>();
  for (const { patch } of eventsOf(events, "exit")) files.set("patch.diff", patch);
  for (const verdict of eventsOf(events, "verdict")) {
    for (const [file, text] of Object.entries(verdict.files)) files.set(`grading/${basename(file)}`, text);
  }
  return files.set("result.json", `${JSON.stringify(result, null, 2)}\n`);
}

/** The temporary name is fixed, so the next run overwrites what a killed one left, and `verify` finds no stray file. */
function writeWhole(file: string, text: string): void {
  writingTo(file, () => {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${file}.part`, text, { flush: true });
    renameSync(`${file}.part`, file);
  });
}

/** Undefined for a result that may be absent: a deleted one outside the formal split, or an excluded task's. */
function readResult(experiment: Experiment, { trial, files }: IndexEntry): Result | undefined {
  const file = trialFile(experiment, trial, "result.json");
  const text = existsSync(file) ? readFileSync(file, "utf8") : undefined;
  const stored = parseJson(text ?? "");
  refuseNewer(stored, file);
  if (text !== undefined && hashText(text) === files["result.json"]) return parseStored(Result, stored, file);
  const edited = "was edited: it does not match the index";
  if (trial.split !== "formal") {
    if (text === undefined) return undefined;
    throw new Refusal(`${damaged(file, edited).message} Or delete the trial's folder, and it runs again.`);
  }
  const exclusions = readEntries(experiment).at(-1)?.plan.exclusions ?? [];
  if (exclusions.some(({ task }) => task === trial.task)) return undefined;
  const what =
    text === undefined ? "was deleted or is missing, and a finished formal trial is never run again" : edited;
  throw new Refusal(`${damaged(file, what).message}\n${howToExclude(experiment, [trial.task])}`);
}
