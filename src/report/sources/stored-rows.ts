import { type FinishedTrial, groupBy, withReruns } from "../../analysis/trials.ts";
import { agentConfigFile, configHash, rerunConfigFile } from "../../formats/config-file.ts";
import { hashValue } from "../../formats/hash.ts";
import type { Entry } from "../../formats/ledger-entry.ts";
import { type Arm, type ImportedArm, type Plan, type Split, tasksOf } from "../../formats/plan.ts";
import type { Result } from "../../formats/result.ts";
import { importConfigFile } from "../../imports/store-outcomes.ts";
import { NO_SETTINGS, type Row } from "./source.ts";

/** An arm as one plan has it, with its finished trials. Plans that agree on all that decides them give one key. */
export interface Variant extends Omit<Row, "name" | "standing"> {
  key: string;
  arm: string;
  /** The configuration hash of its first runs and, where it has them, of its reruns. */
  configs: string[];
}

/** Reads one split's results as the rows that plans make of them. */
export class Variants {
  readonly #split: Split;
  readonly #ledger: readonly Entry[];
  readonly #results: Map<string, Result[]>;

  constructor(split: Split, ledger: readonly Entry[], results: Iterable<Result>) {
    this.#split = split;
    this.#ledger = ledger;
    const ofSplit = [...results].filter((result) => result.split === split);
    this.#results = groupBy(ofSplit, ({ arm, config }) => `${arm}/${config}`);
  }

  /** An arm with reruns comes as planned, and then without them. */
  of(plan: Plan): Variant[] {
    const arms = plan.arms.flatMap((arm) => (arm.on_overflow ? [arm, { ...arm, on_overflow: null }] : [arm]));
    const imports = plan.imports.filter(({ split }) => split === this.#split);
    return [...arms.map((arm) => this.ofArm(plan, arm)), ...imports.map((arm) => this.#ofImport(plan, arm))];
  }

  ofArm(plan: Plan, arm: Arm): Variant {
    const config = configHash(agentConfigFile(plan, this.#split, arm.config));
    const rerun = rerunConfigFile(plan, this.#split, arm);
    const { model, context } = arm.config;
    const settings = { ...NO_SETTINGS, model: model.name, config, context, on_overflow: arm.on_overflow };
    return this.#variant(plan, arm.name, rerun ? [config, configHash(rerun)] : [config], settings);
  }

  /** The most repeats that any task has under a configuration. */
  repeatsIn(arm: string, config: string): number {
    return (this.#results.get(`${arm}/${config}`) ?? []).reduce((most, { repeat }) => Math.max(most, repeat), 1);
  }

  #ofImport(plan: Plan, imported: ImportedArm): Variant {
    const { name, kind } = imported;
    const config = configHash(importConfigFile(this.#ledger, imported));
    const settings = { ...NO_SETTINGS, config, imported: kind };
    return this.#variant({ ...plan, repeats: this.repeatsIn(name, config) }, name, [config], settings);
  }

  #variant(plan: Plan, arm: string, configs: string[], settings: Row["settings"]): Variant {
    const { repeats } = plan;
    const tasks = tasksOf(plan, this.#split);
    const planned = new Set(tasks);
    const [first = [], reruns] = configs.map((config) =>
      (this.#results.get(`${arm}/${config}`) ?? [])
        .filter(({ task, repeat }) => planned.has(task) && repeat <= repeats)
        .map((result): FinishedTrial => ({ ...result, id: settings.imported === "outcomes" ? null : result })),
    );
    const trials = reruns ? withReruns(first, reruns) : first;
    return { key: hashValue([arm, configs, tasks, repeats]), arm, configs, settings, tasks, repeats, trials };
  }
}
