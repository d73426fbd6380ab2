// Brings another agent's results into an experiment as an arm. This file decides what an import adds and how the
// ledger records it, and writes nothing.

import { configHash, type SuppliedConfigFile } from "../formats/config-file.ts";
import { Refusal } from "../formats/errors.ts";
import type { ImportRecord } from "../formats/import-record.ts";
import { eventsOf } from "../formats/journal.ts";
import { type Entry, latest } from "../formats/ledger-entry.ts";
import { sum } from "../formats/numbers.ts";
import { type ImportedArm, mostRepeats, repeatsOf } from "../formats/plan.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { importConfigFile } from "../ledger/imported-arms.ts";
import { byCause, type ImportedOutcome, type ImportedPatch } from "../readers/imported.ts";
import { withLastLineEnd } from "../readers/predictions.ts";
import { readJournal, trialPath } from "../results/folders.ts";
import type { ResultStore } from "../results/result-store.ts";
import { someOf } from "../text/lists.ts";
import { lastRecorded } from "./history.ts";

export type Offered = ImportedOutcome | ImportedPatch;

/** A file's trials for one split. `arm` is the arm that this file would make by itself. */
interface Offer {
  arm: ImportedArm;
  /** From `--repeat`. */
  repeat: number | undefined;
  trials: Offered[];
}

/** The arm's records that came from this very file, for this repeat. */
export function recordsOf({ files = [] }: ImportedArm, { arm, repeat = 1 }: Offer): ImportRecord[] {
  return files.filter((file) => file.sha256 === arm.sha256 && (file.repeat ?? 1) === repeat);
}

/** An imported arm, with what is stored of it so far. */
export class StoredImport {
  readonly arm: ImportedArm;
  readonly configFile: SuppliedConfigFile;
  readonly #store: ResultStore;
  readonly #config: string;

  constructor(store: ResultStore, ledger: readonly Entry[], arm: ImportedArm) {
    this.#store = store;
    this.arm = lastRecorded(ledger, arm) ?? arm;
    this.configFile = importConfigFile(ledger, this.arm);
    this.#config = configHash(this.configFile);
  }

  idOf({ task, repeat }: { task: string; repeat: number }): TrialId {
    return { split: this.arm.split, arm: this.arm.name, config: this.#config, task, repeat };
  }

  has(trial: { task: string; repeat: number }): boolean {
    return this.#store.results.has(trialPath(this.idOf(trial)));
  }

  /** Why this arm cannot take the offer: a file may add trials, but never change one. */
  objection(offer: Offer): string | undefined {
    if (offer.arm.kind !== this.arm.kind) return `it holds ${this.arm.kind}, and this file ${offer.arm.kind}`;
    const changed = offer.trials.filter((trial) => this.#contradicts(trial)).map(({ task }) => task);
    if (changed.length > 0) return `this one would change ${someOf([...new Set(changed)])}`;
    // A second file cannot be checked against trials that are not stored yet.
    const mustResume = this.#isUnfinished() && recordsOf(this.arm, offer).length === 0;
    return mustResume ? "that import is unfinished: run it again first" : undefined;
  }

  /** The arm, with a new record if the offer adds any trial. */
  with(offer: Offer): ImportedArm {
    const resumed = this.#isUnfinished() ? recordsOf(this.arm, offer) : [];
    const absentOnRecord = new Set(resumed.flatMap((file) => file.counted_unresolved?.absent ?? []));
    const isOnRecord = ({ task, cause }: Offered) =>
      cause === "absent" ? absentOnRecord.has(task) : resumed.length > 0;
    const added = offer.trials.filter((trial) => !this.has(trial) && !isOnRecord(trial));
    if (added.length === 0) return this.arm;
    const mended = added.filter((trial) => "mended" in trial && trial.mended).length;
    const counted_unresolved = byCause(added);
    const record: ImportRecord = {
      sha256: offer.arm.sha256,
      ...(offer.repeat && { repeat: offer.repeat }),
      trials: added.length,
      ...(mended > 0 && { mended }),
      ...(counted_unresolved && { counted_unresolved }),
    };
    const repeats = Math.max(repeatsOf(this.arm, this.#results()), mostRepeats(added));
    return { ...this.arm, files: [...(this.arm.files ?? []), record], repeats };
  }

  #results() {
    const { split, name } = this.arm;
    const all = [...this.#store.results.values()];
    return all.filter((result) => result.split === split && result.arm === name && result.config === this.#config);
  }

  #isUnfinished(): boolean {
    return this.#results().length < sum((this.arm.files ?? []).map(({ trials }) => trials));
  }

  #contradicts(trial: Offered): boolean {
    const id = this.idOf(trial);
    if ("patch" in trial) {
      const [exit] = eventsOf(readJournal(this.#store.experiment, id), "exit");
      return exit !== undefined && withLastLineEnd(exit.patch) !== trial.patch;
    }
    const stored = this.#store.results.get(trialPath(id));
    if (!stored) return false;
    return (
      stored.resolved !== trial.resolved || (stored.cost !== null && trial.cost !== null && stored.cost !== trial.cost)
    );
  }
}

/** The arm that takes the offer: the one of that name if the file only adds to it, or else, in tuning, a new one. */
export function armFor(offer: Offer, store: ResultStore, ledger: readonly Entry[]): StoredImport {
  const { name, split } = offer.arm;
  const earlier = latest(ledger).plan.imports.find((arm) => arm.name === name && arm.split === split);
  const existing = new StoredImport(store, ledger, earlier ?? offer.arm);
  const objection = existing.objection(offer);
  if (objection === undefined) return existing;
  const replacement = new StoredImport(store, ledger, offer.arm);
  if (split === "tuning" && (offer.repeat ?? 1) === 1 && !replacement.objection(offer)) return replacement;
  throw new Refusal(
    `The ${split} arm ${name} was imported from another file, and ${objection}.\n` +
      "A new arm needs another name with --arm. A further run of the same agent needs its own number with --repeat.",
  );
}
