// A result has three parts: the agent's run, its grading and its price. This file finds, for each trial that a plan
// calls for, what is stored of it already, so that a change redoes only its own part.

import { existsSync } from "node:fs";
import type { ConfigFile } from "../formats/config-file.ts";
import { agentConfigFile, configHash, gradingHash, rerunConfigFile, runHash } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { JournalEvent, NewEvent } from "../formats/journal.ts";
import { eventsOf } from "../formats/journal.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import type { Arm, ImportedArm, Plan, Regrade } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { AgentSplit } from "../formats/trial-id.ts";
import { TrialId } from "../formats/trial-id.ts";
import { importConfigFile } from "../ledger/imported-arms.ts";
import { folderOf, followRenames } from "../ledger/renames.ts";
import type { ConfigId } from "./folders.ts";
import { configPath, listConfigs, readConfigFile, readJournal, trialPath } from "./folders.ts";
import type { PricedResult } from "./repricing.ts";
import { priced } from "./repricing.ts";
import { reuseRun } from "./trial-events.ts";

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

/** One configuration's folder, which may not exist yet. */
interface Place {
  id: ConfigId;
  configFile: ConfigFile;
  run: string;
  grading: string;
}

/** The trials that one arm of a plan runs under one configuration. */
export interface Series {
  /** The hash of the configuration as the plan has it. */
  config: string;
  /** How a regrade names this series. */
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
  readonly #places: Place[];
  #order = new Map<string, number>();

  constructor(finished: Finished, plan: Plan, split: AgentSplit) {
    const { experiment } = finished;
    this.#finished = finished;
    this.#plan = plan;
    this.#split = split;
    this.#places = listConfigs(experiment)
      .filter((id) => id.split === split && existsSync(configPath(experiment, id)))
      .map((id) => ({ ...this.#placeFor(id.arm, readConfigFile(experiment, id)), id }));
  }

  /** The plan's arms, each with its folder. Tuning is not in the ledger, so its renames are found from the folders. */
  get arms(): Arm[] {
    const { arms } = this.#plan;
    if (this.#split === "formal") return arms;
    const earlier = [...new Set(this.#places.map(({ id }) => id.arm))].map((folder) => ({
      name: folder,
      folder,
      runs: this.#places.filter(({ id }) => id.arm === folder).map(({ run }) => run),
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
    const planned = this.#placeFor(folder, configFile);
    const key = `${folder}/${planned.run}`;
    const regraded = new Map<string, Place>();
    for (const [index, regrade] of (this.#plan.regrades ?? []).entries()) {
      if (regrade.split !== this.#split || !regrade.runs.includes(key)) continue;
      const place = this.#placeFor(folder, regradedConfigFile(configFile, regrade, index + 1));
      for (const task of regrade.tasks) regraded.set(task, place);
    }
    const stored = this.#places.filter(({ id, run }) => id.arm === folder && run === planned.run);
    const trial = (task: string, repeat: number) => {
      const wanted = regraded.get(task) ?? planned;
      const places = new Map([wanted, planned, ...stored].map((place) => [place.id.config, place]));
      return this.#find({ wanted, planned, places: [...places.values()], task, repeat });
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
        const ranUnder = stored.find(({ id }) => id.config === (result?.run ?? result)?.config);
        return result && priced(this.#finished.experiment, result, ranUnder?.configFile, configFile);
      },
    };
  }

  /** `places` all hold the same run, and start with `wanted` and `planned`, which differ only after a regrade. */
  #find(search: { wanted: Place; planned: Place; places: Place[]; task: string; repeat: number }): PlannedTrial {
    const { wanted, planned, places, task, repeat } = search;
    const { experiment, results } = this.#finished;
    const at = ({ id, configFile }: Place): PlannedTrial => ({ id: { ...id, task, repeat }, configFile });
    if (places.length === 1) return at(wanted);
    const resultAt = (place: Place) => results.get(trialPath(at(place).id));
    const gradedAsWanted = (place: Place) => place.grading === wanted.grading;
    const serving = places.find((place) => gradedAsWanted(place) && resultAt(place));
    if (serving) return at(serving);

    const regrade = (run: TrialId) => ({ ...at(wanted), opening: () => reuseRun(experiment, run) });
    const finished = places.flatMap((place) => resultAt(place) ?? []);
    const gradedAsPlanned = places.find((place) => place.grading === planned.grading && resultAt(place));
    // A version 1 experiment may hold the same run twice, having paid again after an amendment.
    const earlier = (gradedAsPlanned && resultAt(gradedAsPlanned)) ?? this.inOrder(finished).at(-1);
    if (earlier) return regrade(earlier.run ?? TrialId.parse(earlier));

    const paidFor = places
      .map((place) => ({ place, events: readJournal(experiment, at(place).id) }))
      .find(({ events }) => hasRun(events));
    const place = paidFor?.place ?? planned;
    if (gradedAsWanted(place)) return at(place);
    if (paidFor && eventsOf(paidFor.events, "exit").length > 0) return regrade(at(place).id);
    // The run goes on where it began, and is graded again once it has a patch.
    return { ...at(place), next: () => this.#find(search) };
  }

  #placeFor(arm: string, configFile: ConfigFile): Place {
    const id = { split: this.#split, arm, config: configHash(configFile) };
    return { id, configFile, run: runHash(configFile), grading: gradingHash(configFile) };
  }

  /** A version 1 tuning pass knows its code only by its prompts. It goes on as it is, where there is one. */
  #orVersion1(configFile: ConfigFile): ConfigFile {
    const { version_1_prompts: prompts } = this.#plan;
    if (!prompts || this.#split === "formal" || configFile.source !== "agent") return configFile;
    const version1 = { ...configFile, code: undefined, prompts };
    return this.#places.some(({ run }) => run === runHash(version1)) ? version1 : configFile;
  }
}

function regradedConfigFile(configFile: ConfigFile, { grading, harness }: Regrade, regrade: number): ConfigFile {
  return configFile.source === "agent" ? { ...configFile, regrade } : { ...configFile, grading, harness, regrade };
}

function hasRun(events: readonly JournalEvent[]): boolean {
  return eventsOf(events, "reuse").length === 0 && events.some(({ type }) => type === "request" || type === "exit");
}
