import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { appendToChain, type Link } from "../formats/chain.ts";
import type { ConfigFile } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashText } from "../formats/hash.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { damaged, hashTextFile, mendLastLine, parseJson, parseStored } from "../formats/jsonl.ts";
import { Result, type TrialId } from "../formats/result.ts";
import { NO_SPEND, type Spend, spendAfter, sumSpend } from "../formats/spend.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import { type ConfigId, configPath, eachEvent, listTrials, readJournal, trialFile, trialPath } from "./folders.ts";
import { indexFile, readIndex } from "./results-index.ts";

/** An experiment's `results/NAME`. Only the holder of the experiment's lock may write. */
export class ResultStore {
  readonly experiment: Experiment;
  /** The finished trials, by `trialPath`. */
  readonly results = new Map<string, Result>();
  /** The index's length and last entry. */
  entries: number;
  last: Link | undefined;
  /** The sum of the index's entries. */
  finishedSpend: Spend;
  #writable = false;

  /** Refuses results that differ from the index, so that no number rests on an edited or deleted trial. */
  constructor(experiment: Experiment) {
    const index = readIndex(experiment);
    this.experiment = experiment;
    this.entries = index.length;
    this.last = index.at(-1);
    this.finishedSpend = sumSpend(index.map((entry) => entry.spend));
    // A tuning trial may be deleted and run again: its last entry counts.
    for (const [path, entry] of new Map(index.map((entry) => [trialPath(entry.trial), entry]))) {
      const result = readResult(experiment, entry);
      if (result) this.results.set(path, result);
    }
  }

  unfinished(): TrialId[] {
    return listTrials(this.experiment).filter((id) => !this.results.has(trialPath(id)));
  }

  /** All that the experiment has spent, in every split and configuration. */
  spend(): Spend {
    const unfinished = this.unfinished().map((id) => readJournal(this.experiment, id).reduce(spendAfter, NO_SPEND));
    return sumSpend([this.finishedSpend, ...unfinished]);
  }

  saveConfigFile(id: ConfigId, configFile: ConfigFile): void {
    const file = configPath(this.experiment, id);
    if (existsSync(file)) return;
    mkdirSync(dirname(file), { recursive: true });
    writeFileAtomic.sync(file, `${JSON.stringify(configFile, null, 2)}\n`);
  }

  /** The journal so far, readied for `appendJournal`. */
  openJournal(id: TrialId): JournalEvent[] {
    mendLastLine(trialFile(this.experiment, id, "journal.jsonl"));
    return [...eachEvent(this.experiment, id)];
  }

  appendJournal(id: TrialId, lines: string[]): void {
    appendFileSync(trialFile(this.experiment, id, "journal.jsonl"), lines.map((line) => `${line}\n`).join(""));
  }

  /** `events` is the trial's whole journal, already appended; an imported outcome has none. */
  finish(result: Result, events: readonly JournalEvent[], ledgerHead: string): void {
    this.#prepare();
    const files: Record<string, string> = {};
    if (events.length > 0) {
      const journal = trialFile(this.experiment, result, "journal.jsonl");
      appendFileSync(journal, "", { flush: true });
      files["journal.jsonl"] = hashTextFile(journal);
    }
    for (const [path, text] of filesOf(result, events)) {
      const file = trialFile(this.experiment, result, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileAtomic.sync(file, text);
      files[path] = hashText(text);
    }
    const { split, arm, config, task, repeat, code } = result;
    const spend = events.reduce(spendAfter, NO_SPEND);
    const entry = {
      version: FORMAT_VERSION,
      trial: { split, arm, config, task, repeat },
      files,
      code,
      ledger: ledgerHead,
      spend,
    };
    this.last = appendToChain(indexFile(this.experiment), this.last, entry);
    this.entries += 1;
    this.finishedSpend = sumSpend([this.finishedSpend, spend]);
    this.results.set(trialPath(result), result);
  }

  #prepare(): void {
    if (this.#writable) return;
    mendLastLine(indexFile(this.experiment));
    // A patch's line ends are part of it.
    writeFileSync(join(this.experiment.resultsFolder, ".gitattributes"), "* -text\n");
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

function readResult(experiment: Experiment, { trial, files }: IndexEntry): Result | undefined {
  const file = trialFile(experiment, trial, "result.json");
  if (!existsSync(file)) {
    if (trial.split !== "formal") return undefined;
    throw damaged(file, "was deleted or is missing, and a finished formal trial is never run again");
  }
  const text = readFileSync(file, "utf8");
  if (hashText(text) !== files["result.json"]) throw damaged(file, "was edited: it does not match the index");
  return parseStored(Result, parseJson(text), file);
}
