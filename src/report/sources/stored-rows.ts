import { type FinishedTrial, withOverflowReruns } from "../../analysis/trials.ts";
import type { TrialConfig } from "../../formats/config.ts";
import { hashValue } from "../../formats/hash.ts";
import type { Entry } from "../../formats/ledger-entry.ts";
import type { Arm, ImportedArm, Plan, Split } from "../../formats/plan.ts";
import { mostRepeats, repeatsOf, slotsOf, tasksOf } from "../../formats/plan.ts";
import { TrialId } from "../../formats/trial-id.ts";
import { importFiles } from "../../imports/history.ts";
import { folderOf } from "../../ledger/renames.ts";
import type { ConfigId } from "../../results/folders.ts";
import type { PricedResult } from "../../results/repricing.ts";
import type { Finished, Series } from "../../results/trial-finder.ts";
import { TrialFinder } from "../../results/trial-finder.ts";
import { NO_SETTINGS, type Row, type RowSettings } from "./source.ts";

/** An arm as one plan has it, with its finished trials. */
export interface StoredRow extends Row {
  /** Identifies the row. Two plans that ask the same of an arm give it the same key. */
  key: string;
  /** The arm's latest name. */
  arm: string;
  /** The configuration hash of its first runs and, where it has them, of its reruns. */
  configs: string[];
  /** Its folder under results/, which is the name that the arm had when its trials began. */
  folder: string;
  /** The same for rows of one arm that differ only in prices, grading or tasks, whatever it was named. */
  lineage: string;
  /** Its regraded tasks, each with the number of the last regrade that covered it. */
  regraded: [task: string, regrade: number][];
  /** Where the runs of one trial are or will be stored: the first, and any rerun. */
  idsOf(task: string, repeat: number): TrialId[];
}

export type UnnamedRow = Omit<StoredRow, "name" | "standing">;

/** Reads one split's results as the rows that a plan makes of them. */
export class RowReader {
  readonly #finder: TrialFinder;
  readonly #plan: Plan;
  readonly #split: Split;

  constructor(store: Finished, plan: Plan, split: Split) {
    this.#finder = new TrialFinder(store, plan, split);
    this.#plan = plan;
    this.#split = split;
  }

  /** An arm with reruns gives two rows: as planned, and with its first runs only. */
  rows(ledger: readonly Entry[]): UnnamedRow[] {
    const arms = this.#finder.arms.flatMap((arm) => (arm.on_overflow ? [arm, { ...arm, on_overflow: null }] : [arm]));
    const imports = this.#plan.imports.filter(({ split }) => split === this.#split);
    return [...arms.map((arm) => this.#ofArm(arm)), ...imports.map((arm) => this.#ofImport(ledger, arm))];
  }

  /** All that one configuration's folder holds, whatever the plan calls for today. */
  ofFolder(id: ConfigId, config: TrialConfig): UnnamedRow {
    const tasks = tasksOf(this.#plan, this.#split);
    const planned = new Set(tasks);
    const results = this.#finder.resultsIn(id).filter(({ task }) => planned.has(task));
    return {
      key: hashValue(id),
      arm: id.arm,
      folder: id.arm,
      configs: [id.config],
      lineage: hashValue(id),
      regraded: [],
      idsOf: (task, repeat) => [{ ...id, task, repeat }],
      settings: settingsOf({ name: id.arm, config, on_overflow: null }, id.config),
      tasks,
      repeats: mostRepeats(results),
      trials: results.map(asTrial),
    };
  }

  #ofArm(arm: Arm): UnnamedRow {
    const [first, reruns] = this.#finder.ofArm(arm);
    const row = this.#row(folderOf(arm), this.#plan.repeats, reruns ? [first, reruns] : [first]);
    return { ...row, arm: arm.name, settings: settingsOf(arm, first.config) };
  }

  #ofImport(ledger: readonly Entry[], arm: ImportedArm): UnnamedRow {
    const { series, imported } = this.#finder.ofImport(ledger, arm);
    const row = this.#row(arm.name, repeatsOf(arm, imported), [series]);
    const trials = arm.kind === "outcomes" ? row.trials.map((trial) => ({ ...trial, id: null })) : row.trials;
    return {
      ...row,
      trials,
      arm: arm.name,
      settings: { ...NO_SETTINGS, config: series.config, imported: arm.kind, import_files: importFiles(ledger, arm) },
    };
  }

  #row(folder: string, repeats: number, series: [Series, ...Series[]]) {
    const tasks = tasksOf(this.#plan, this.#split);
    const [first = [], reruns] = series.map((one) =>
      this.#finder
        .inOrder(slotsOf(tasks, repeats).flatMap(({ task, repeat }) => one.result(task, repeat) ?? []))
        .map(asTrial),
    );
    const configs = series.map(({ config }) => config);
    const regraded = tasks.flatMap((task): StoredRow["regraded"] => {
      const last = Math.max(...series.map((one) => one.regradeOf(task) ?? 0));
      return last > 0 ? [[task, last]] : [];
    });
    return {
      key: hashValue([folder, configs, tasks, repeats, regraded]),
      folder,
      configs,
      lineage: series[0].key,
      regraded,
      idsOf: (task: string, repeat: number) => series.map((one) => one.trial(task, repeat).id),
      tasks,
      repeats,
      trials: reruns ? withOverflowReruns(first, reruns) : first,
    };
  }
}

export function settingsOf({ config, on_overflow }: Arm, hash: string): RowSettings {
  return {
    ...NO_SETTINGS,
    model: config.model.name,
    config: hash,
    trial_config: config,
    context: config.context,
    on_overflow,
  };
}

/** A run that an upgrade resumed counts under both versions of the code, not under the last alone. */
export function asTrial(result: PricedResult): FinishedTrial {
  const code = result.earlier_code ? [...result.earlier_code, result.code].join(" then ") : result.code;
  const measures = result.measures ?? (result.steps === undefined ? null : { steps: result.steps });
  return { ...result, code, measures, id: TrialId.parse(result) as FinishedTrial["id"] };
}
