// A result has three parts: the agent's run, its grading and its price. This file finds, for each trial that a plan
// calls for, what is stored of it already, so that a change redoes only its own part.

import { existsSync } from "node:fs";
import {
  agentConfigFile,
  type ConfigFile,
  configHash,
  gradingHash,
  rerunConfigFile,
  runHash,
} from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { JournalEvent, NewEvent } from "../formats/journal.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import type { Arm, ImportedArm, Plan, Regrade } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { AgentSplit, TrialId } from "../formats/trial-id.ts";
import { importConfigFile } from "../ledger/imported-arms.ts";
import { folderOf, followRenames } from "../ledger/renames.ts";
import { type ConfigId, configPath, listConfigs, readConfigFile, trialPath } from "./folders.ts";
import { type PricedResult, priced } from "./repricing.ts";
import { patchSourceOf, reuseRun } from "./trial-events.ts";
import { summarizeJournal } from "./unfinished.ts";

/** A trial that is to have a result. */
export interface PlannedTrial {
  id: TrialId;
  /** What its arm is called now. After a rename, `id.arm` is still the old name, which is its folder's. */
  armName?: string;
  configFile: ConfigFile;
  /** The events that its journal starts with, where it has its patch already and needs only grading. */
  opening?(): NewEvent[];
  /** The trial, if any, that this one's result calls for. */
  next?(result: Result): PlannedTrial | undefined;
}

/** The finished trials by `trialPath`, in the order in which they finished. */
export interface Finished {
  experiment: Experiment;
  results: ReadonlyMap<string, Result>;
}

/** A configuration with its folder, which may not exist yet. */
interface PlacedConfig {
  id: ConfigId;
  configFile: ConfigFile;
  /** Its `runHash` and its `gradingHash`. */
  run: string;
  grading: string;
}

/** Where to look for one trial. */
interface TrialSearch {
  task: string;
  repeat: number;
  /** The configuration that the plan gives the arm. */
  planned: PlacedConfig;
  /** The one that its verdict must come from: `planned`, unless a regrade covers the task. */
  wanted: PlacedConfig;
  /** Those two, and then every stored configuration under which the agent runs the same way. */
  configs: PlacedConfig[];
}

/** The trials that one arm of a plan runs under one configuration. */
export interface Series {
  /** The hash of the configuration as the plan has it. */
  config: string;
  /** Its folder and its `runHash`, which a price, a grading or a rename leaves the same. A regrade names it so. */
  key: string;
  /** The number of the last regrade that covers a task. */
  regradeOf(task: string): number | undefined;
  /** The finished trial that serves the plan, or else the next one to run on the way to it. */
  trial(task: string, repeat: number): PlannedTrial;
  /** The trial's latest result under any grading, which may not be the plan's. */
  lastGraded(task: string, repeat: number): Result | undefined;
  /** At the plan's prices. */
  result(task: string, repeat: number): PricedResult | undefined;
}

export class TrialFinder {
  readonly #finished: Finished;
  readonly #plan: Plan;
  readonly #split: AgentSplit;
  readonly #configs: PlacedConfig[];
  #order = new Map<string, number>();

  constructor(finished: Finished, plan: Plan, split: AgentSplit) {
    const { experiment } = finished;
    this.#finished = finished;
    this.#plan = plan;
    this.#split = split;
    this.#configs = listConfigs(experiment)
      .filter((id) => id.split === split && existsSync(configPath(experiment, id)))
      .map((id) => ({ ...this.#locate(id.arm, readConfigFile(experiment, id)), id }));
  }

  /** The plan's arms, each with its folder. Tuning is not in the ledger, so its renames are found from the folders. */
  get arms(): Arm[] {
    const { arms } = this.#plan;
    if (this.#split === "formal") return arms;
    const earlier = [...new Set(this.#configs.map(({ id }) => id.arm))].map((folder) => ({
      name: folder,
      folder,
      runs: this.#configs.filter(({ id }) => id.arm === folder).map(({ run }) => run),
    }));
    return followRenames(arms, earlier, (config) =>
      runHash(this.#orVersion1(agentConfigFile(this.#plan, this.#split, config))),
    );
  }

  /** An arm's first runs and, where it has them, its reruns. The arm must be one of `arms`. */
  ofArm(arm: Arm): [first: Series, reruns?: Series] {
    const rerun = rerunConfigFile(this.#plan, this.#split, arm);
    const first = this.series(folderOf(arm), agentConfigFile(this.#plan, this.#split, arm.config));
    return rerun ? [first, this.series(folderOf(arm), rerun)] : [first];
  }

  /** An imported arm's trials, and their results as they were imported. */
  ofImport(ledger: readonly Entry[], arm: ImportedArm): { series: Series; imported: Result[] } {
    const series = this.series(arm.name, importConfigFile(ledger, arm));
    return { series, imported: this.resultsIn({ split: arm.split, arm: arm.name, config: series.config }) };
  }

  /** In the order in which they finished. */
  inOrder<Some extends Result>(results: readonly Some[]): Some[] {
    const paths = this.#finished.results;
    if (this.#order.size !== paths.size) this.#order = new Map([...paths.keys()].map((path, at) => [path, at]));
    const placed = results.map((result) => ({ result, at: this.#order.get(trialPath(result)) ?? 0 }));
    return placed.sort((a, b) => a.at - b.at).map(({ result }) => result);
  }

  resultsIn({ split, arm, config }: ConfigId): Result[] {
    return [...this.#finished.results.values()].filter(
      (one) => one.config === config && one.arm === arm && one.split === split,
    );
  }

  series(folder: string, asPlanned: ConfigFile): Series {
    const configFile = this.#orVersion1(asPlanned);
    const planned = this.#locate(folder, configFile);
    const key = `${folder}/${planned.run}`;
    const regraded = new Map<string, PlacedConfig>();
    for (const [index, regrade] of (this.#plan.regrades ?? []).entries()) {
      if (regrade.split !== this.#split || !regrade.runs.includes(key)) continue;
      const ofRegrade = this.#locate(folder, regradedConfigFile(configFile, regrade, index + 1));
      for (const task of regrade.tasks) regraded.set(task, ofRegrade);
    }
    const stored = this.#configs.filter(({ id, run }) => id.arm === folder && run === planned.run);
    const trial = (task: string, repeat: number) => {
      const wanted = regraded.get(task) ?? planned;
      const configs = new Map([wanted, planned, ...stored].map((candidate) => [candidate.id.config, candidate]));
      return this.#find({ wanted, planned, configs: [...configs.values()], task, repeat });
    };
    return {
      config: planned.id.config,
      key,
      regradeOf: (task) => regraded.get(task)?.configFile.regrade,
      trial,
      lastGraded: (task, repeat) =>
        this.inOrder(
          stored.flatMap(({ id }) => this.#finished.results.get(trialPath({ ...id, task, repeat })) ?? []),
        ).at(-1),
      result: (task, repeat) => {
        const result = this.#finished.results.get(trialPath(trial(task, repeat).id));
        if (!result) return undefined;
        const { config } = result.run ?? result;
        const ranUnder = stored.find(({ id }) => id.config === config);
        return priced(this.#finished.experiment, result, ranUnder?.configFile, configFile);
      },
    };
  }

  #find(search: TrialSearch): PlannedTrial {
    const { wanted, planned, configs, task, repeat } = search;
    const { experiment, results } = this.#finished;
    const at = ({ id, configFile }: PlacedConfig): PlannedTrial => ({ id: { ...id, task, repeat }, configFile });
    if (configs.length === 1) return at(wanted);
    const resultAt = (candidate: PlacedConfig) => results.get(trialPath(at(candidate).id));
    const gradedAsWanted = (candidate: PlacedConfig) => candidate.grading === wanted.grading;
    const serving = configs.find((candidate) => gradedAsWanted(candidate) && resultAt(candidate));
    if (serving) return at(serving);

    // A run that has finished under another grading needs only to be graded again.
    const regrade = (run: TrialId) => ({ ...at(wanted), opening: () => reuseRun(experiment, run) });
    const finished = configs.flatMap((candidate) => resultAt(candidate) ?? []);
    const gradedAsPlanned = configs.find((candidate) => candidate.grading === planned.grading && resultAt(candidate));
    // A version 1 experiment may hold the same run twice, having paid again after an amendment.
    const earlier = (gradedAsPlanned && resultAt(gradedAsPlanned)) ?? this.inOrder(finished).at(-1);
    if (earlier) return regrade(patchSourceOf(earlier));

    // A run that has begun goes on in its own folder, and is graded again once it has a patch.
    const begun = configs
      .map((candidate) => ({ candidate, progress: agentProgress(experiment, at(candidate).id) }))
      .find(({ progress }) => progress !== "none");
    const runsUnder = begun?.candidate ?? planned;
    if (gradedAsWanted(runsUnder)) return at(runsUnder);
    if (begun?.progress === "has a patch") return regrade(at(runsUnder).id);
    return { ...at(runsUnder), next: () => this.#find(search) };
  }

  #locate(arm: string, configFile: ConfigFile): PlacedConfig {
    const id = { split: this.#split, arm, config: configHash(configFile) };
    return { id, configFile, run: runHash(configFile), grading: gradingHash(configFile) };
  }

  /** Version 1 identified a tuning pass by its prompts, not its code. If such a pass is stored, it is the one to use. */
  #orVersion1(configFile: ConfigFile): ConfigFile {
    const { version_1_prompts: prompts } = this.#plan;
    if (!prompts || this.#split === "formal" || configFile.source !== "agent") return configFile;
    const version1 = { ...configFile, code: undefined, prompts };
    return this.#configs.some(({ run }) => run === runHash(version1)) ? version1 : configFile;
  }
}

function regradedConfigFile(configFile: ConfigFile, { grading, harness }: Regrade, regrade: number): ConfigFile {
  return configFile.source === "agent" ? { ...configFile, regrade } : { ...configFile, grading, harness, regrade };
}

/** How far an agent has come in an unfinished trial. A damaged journal stops only its own trial, once that is opened. */
export function agentProgress(experiment: Experiment, id: TrialId): "none" | "has paid" | "has a patch" {
  const types = new Set<JournalEvent["type"]>();
  const { damage } = summarizeJournal(experiment, id, ({ type }) => types.add(type));
  if (types.has("reuse")) return "none";
  if (damage) return "has paid";
  if (types.has("exit")) return "has a patch";
  return types.has("request") ? "has paid" : "none";
}
