import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { appendToChain, type Link } from "../plan/chain.ts";
import { damaged, mendLastLine, parseJson, parseStored } from "../plan/jsonl.ts";
import type { Setup } from "../plan/setup.ts";
import { eventsOf, type JournalEvent } from "../protocol/events.ts";
import { hashText } from "../protocol/hash.ts";
import { NO_SPEND, type Spend, spendAfter, sumSpend } from "../protocol/spend.ts";
import { listTrials, readJournal, resultsFolder, type SetupId, setupFile, trialFile, trialPath } from "./folders.ts";
import { type IndexEntry, indexFile, readIndex } from "./index.ts";
import { Result, type TrialId } from "./result.ts";

/** An experiment's `results/NAME`. Only the holder of the experiment's lock may write. */
export class Store {
  readonly name: string;
  /** The finished trials, by `trialPath`. */
  readonly results = new Map<string, Result>();
  /** The index's length and last entry. */
  entries: number;
  last: Link | undefined;
  #finishedSpend: Spend;
  #writable = false;

  /** Refuses results that differ from the index, so that no number rests on an edited or deleted trial. */
  constructor(name: string) {
    const index = readIndex(name);
    this.name = name;
    this.entries = index.length;
    this.last = index.at(-1);
    this.#finishedSpend = sumSpend(index.map((entry) => entry.spend));
    // A tuning trial may be deleted and run again: its last entry counts.
    for (const [path, entry] of new Map(index.map((entry) => [trialPath(entry.trial), entry]))) {
      const result = readResult(name, entry);
      if (result) this.results.set(path, result);
    }
  }

  unfinished(): TrialId[] {
    return listTrials(this.name).filter((id) => !this.results.has(trialPath(id)));
  }

  /** All that the experiment has spent, in every split and configuration. */
  spend(): Spend {
    const unfinished = this.unfinished().map((id) => readJournal(this.name, id).reduce(spendAfter, NO_SPEND));
    return sumSpend([this.#finishedSpend, ...unfinished]);
  }

  saveSetup(id: SetupId, setup: Setup): void {
    const file = setupFile(this.name, id);
    if (existsSync(file)) return;
    mkdirSync(dirname(file), { recursive: true });
    writeFileAtomic.sync(file, `${JSON.stringify(setup, null, 2)}\n`);
  }

  /** The journal so far, readied for `appendJournal`. */
  openJournal(id: TrialId): JournalEvent[] {
    mendLastLine(trialFile(this.name, id, "journal.jsonl"));
    return readJournal(this.name, id);
  }

  appendJournal(id: TrialId, lines: string[]): void {
    appendFileSync(trialFile(this.name, id, "journal.jsonl"), lines.map((line) => `${line}\n`).join(""));
  }

  /** `events` is the trial's whole journal, already appended; an imported outcome has none. */
  finish(result: Result, events: readonly JournalEvent[], ledgerHead: string): void {
    this.#prepare();
    const files: Record<string, string> = {};
    if (events.length > 0) {
      const journal = trialFile(this.name, result, "journal.jsonl");
      appendFileSync(journal, "", { flush: true });
      files["journal.jsonl"] = hashText(readFileSync(journal, "utf8"));
    }
    for (const [path, text] of filesOf(result, events)) {
      const file = trialFile(this.name, result, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileAtomic.sync(file, text);
      files[path] = hashText(text);
    }
    const { split, arm, config, task, repeat, code } = result;
    const spend = events.reduce(spendAfter, NO_SPEND);
    const entry = { version: 1, trial: { split, arm, config, task, repeat }, files, code, ledger: ledgerHead, spend };
    this.last = appendToChain(indexFile(this.name), this.last, entry);
    this.entries += 1;
    this.#finishedSpend = sumSpend([this.#finishedSpend, spend]);
    this.results.set(trialPath(result), result);
  }

  #prepare(): void {
    if (this.#writable) return;
    mendLastLine(indexFile(this.name));
    // A patch's line ends are part of it.
    writeFileSync(join(resultsFolder(this.name), ".gitattributes"), "* -text\n");
    this.#writable = true;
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

function readResult(name: string, { trial, files }: IndexEntry): Result | undefined {
  const file = trialFile(name, trial, "result.json");
  if (!existsSync(file)) {
    if (trial.split !== "formal") return undefined;
    throw damaged(file, "was deleted or is missing, and a finished formal trial is never run again");
  }
  const text = readFileSync(file, "utf8");
  if (hashText(text) !== files["result.json"]) throw damaged(file, "was edited: it does not match the index");
  return parseStored(Result, parseJson(text), file);
}
