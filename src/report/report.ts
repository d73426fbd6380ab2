// A report is made in three steps. sources/ reads rows of trials, this folder computes their figures and lays them out
// as a document, and formats/ writes that as text, Markdown or LaTeX.

import { type Compaction, compactionOf } from "../analysis/compaction.ts";
import { type Compared, compare } from "../analysis/comparisons.ts";
import { type Costs, costsOf, NO_COSTS, recordedCost, repricedCost } from "../analysis/costs.ts";
import { type Cause, causeOf } from "../analysis/failures.ts";
import { passAtK } from "../analysis/pass-at-k.ts";
import { type Rate, rateOf, rateOfCount, ratesBy, rateWithoutFlagged } from "../analysis/rates.ts";
import { type Sensitivity, sensitivityOf } from "../analysis/sensitivity.ts";
import { type FinishedTrial, groupBy, runsOf } from "../analysis/trials.ts";
import { describeAgent } from "../formats/agent.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { Rates } from "../formats/model.ts";
import { sum } from "../formats/numbers.ts";
import { costOf } from "../formats/spend.ts";
import { readFailingTests } from "../results/failing-tests.ts";
import { counted } from "../text/figures.ts";
import { describeNoVerdicts } from "../text/imports.ts";
import { conclusionOf, skewNotices } from "./conclusion.ts";
import { type DifferingSettings, differingSettings } from "./differing-settings.ts";
import { providerNotices, type ServingReport, servingReport } from "./serving.ts";
import {
  NO_SETTINGS,
  type Provenance,
  type ReportSource,
  type Row,
  type RowSettings,
  type Standing,
} from "./sources/source.ts";

type Counts = Record<string, number>;

export interface ArmReport
  extends Rate,
    Costs,
    Sensitivity,
    ServingReport,
    Omit<RowSettings, "trial_config">,
    Partial<ReturnType<typeof passAtK>> {
  name: string;
  standing: Standing;
  /** An outside agent, in a few words. Null for the built-in one. */
  agent: string | null;
  /** Null where its settings are unknown, as for an import. */
  differences: DifferingSettings | null;
  repeats: number;
  reruns: number;
  repriced: Costs | null;
  without_flagged: ReturnType<typeof rateWithoutFlagged>;
  by_repo: ReturnType<typeof ratesBy>;
  by_difficulty: ReturnType<typeof ratesBy>;
  exit_reasons: Counts;
  outcomes: Counts;
  /** The unresolved trials, by cause. */
  failures: Counts;
  /** How many runs each version of the worker's code ended. */
  code: Counts;
  compaction: Compaction | null;
}

/** The one value that every format renders. JSON prints all of it but `rows` and `experiment`. */
export interface Report {
  version: 1;
  title: string;
  question: string | null;
  finished: boolean;
  scripted: boolean;
  notices: string[];
  arms: ArmReport[];
  comparisons: (Compared & { conclusion: string })[];
  prices: Rates | null;
  /** By model, where each was given its own prices. */
  model_prices: Record<string, Rates> | null;
  provenance: Provenance | null;
  rows: Row[];
  experiment?: Experiment;
}

export const SCRIPTED_NOTICE = "The model is scripted: these figures say nothing about any real model.";

export function isScripted(model: string | null): boolean {
  return model?.startsWith("scripted") ?? false;
}

export function reportOf(source: ReportSource): Report {
  const { title, question, rows, prices, provenance } = source;
  const model_prices = source.model_prices ? Object.fromEntries(source.model_prices) : null;
  const differences = differingSettings(rows.map(({ settings }) => settings));
  const arms = rows.map((row, index) => ({
    ...armReport(row, pricesFor({ prices, model_prices }, row.settings.model), source.experiment),
    differences: differences[index] ?? null,
  }));
  const references = source.references.map((reference) =>
    referenceReport(reference, pricesFor({ prices, model_prices }, reference.settings?.model ?? null)),
  );
  const unfinished = arms.filter(({ missing, superseded }) => missing > 0 && !superseded);
  const scripted = arms.some(({ model }) => isScripted(model));
  const pairings = source.comparisons.map((one) => ({
    ...one,
    arm: rowNamed(rows, one.arm),
    baseline: rowNamed(rows, one.baseline),
  }));
  const compared = compare(pairings);
  return {
    version: 1,
    title,
    question,
    finished: unfinished.length === 0 && !rows.some(({ totalUnknown }) => totalUnknown),
    scripted,
    notices: [
      ...(unfinished.length > 0 ? [unfinishedNotice(unfinished)] : []),
      ...(scripted ? [SCRIPTED_NOTICE] : []),
      ...source.notices,
      ...compared.flatMap(skewNotices),
      ...rows.flatMap(providerNotices),
      ...new Set(rows.flatMap(importNotices)),
    ],
    arms: [...arms, ...references],
    comparisons: compared.map((one) => ({ ...one, conclusion: conclusionOf(one) })),
    prices,
    model_prices,
    provenance,
    rows,
    experiment: source.experiment,
  };
}

export function rowNamed<Named extends Row>(rows: readonly Named[], name: string): Named {
  const row = rows.find((one) => one.name === name);
  if (row) return row;
  throw new Refusal(`No arm with trials is named "${name}". Choose from: ${rows.map((one) => one.name).join(", ")}.`);
}

/** The prices at which a model's tokens are priced again, if any. */
export function pricesFor({ prices, model_prices }: Pick<Report, "prices" | "model_prices">, model: string | null) {
  if (model_prices === null) return prices;
  return model !== null && Object.hasOwn(model_prices, model) ? (model_prices[model] ?? null) : null;
}

/** Null for a resolved trial. */
export function failureOf(trial: FinishedTrial, experiment: Experiment | undefined): Cause | null {
  return causeOf(trial, () => (experiment && trial.id ? readFailingTests(experiment, trial.id) : null));
}

function importNotices({ name, standing, settings, repeats }: Row): string[] {
  const files = (settings.import_files ?? []).filter(({ repeat = 1 }) => repeat <= repeats);
  const added = sum(files.filter(({ after_start }) => after_start).map(({ trials }) => trials));
  return [
    ...files.flatMap((file) => describeNoVerdicts(file.counted_unresolved, 3)).map((line) => `${name}: ${line}`),
    ...(standing === "imported" && added > 0
      ? [`${name}: ${counted(added, "trial")} came from a file that was imported after the formal run had started.`]
      : []),
  ];
}

function unfinishedNotice(arms: readonly ArmReport[]): string {
  const gaps = arms.map(({ name, missing, tasks, repeats }) => `${missing} of ${tasks * repeats} in ${name}`);
  return `UNFINISHED: trials are missing (${gaps.join("; ")}). Such a row has bounds, not a rate.`;
}

function armReport(row: Row, prices: Rates | null, experiment?: Experiment): ArmReport {
  const { name, standing, repeats, trials } = row;
  const { trial_config, ...settings } = row.settings;
  const rate = rateOf(row);
  const runs = trials.flatMap(runsOf);
  return {
    name,
    standing,
    ...rate,
    ...(row.totalUnknown && { rate: null, ci: null, bounds: [0, rate.bounds[1]] }),
    ...(repeats > 1 && passAtK(row)),
    ...costsOf(row, recordedCost),
    ...settings,
    agent: trial_config?.agent ? describeAgent(trial_config.agent) : null,
    differences: null,
    repeats,
    reruns: runs.length - trials.length,
    repriced: prices && costsOf(row, (trial) => repricedCost(trial, prices)),
    without_flagged: rateWithoutFlagged(row),
    ...servingReport(row),
    ...sensitivityOf(row),
    by_repo: ratesBy(row, "repo"),
    by_difficulty: ratesBy(row, "difficulty"),
    exit_reasons: tally(trials, ({ exit_reason }) => exit_reason),
    outcomes: tally(trials, ({ outcome }) => outcome),
    failures: tally(trials, (trial) => failureOf(trial, experiment)),
    code: tally(runs, ({ code }) => code),
    compaction: compactionOf(runs, trial_config?.agent !== undefined),
  };
}

function referenceReport(reference: ReportSource["references"][number], prices: Rates | null): ArmReport {
  const { name, source, tasks, resolved, cost_per_task, usage } = reference;
  const costs = (each: number | null) => ({ ...NO_COSTS, cost_per_task: each, cost_total: each && each * tasks });
  const settings = { ...(reference.settings ?? NO_SETTINGS), source };
  return {
    ...armReport({ name, standing: "reference", settings, tasks: [], repeats: 1, trials: [] }, null),
    ...rateOfCount(resolved, tasks),
    ...costs(cost_per_task),
    repriced: prices && costs(usage ? costOf(usage, prices) / tasks : null),
  };
}

function tally(trials: readonly FinishedTrial[], keyFor: (trial: FinishedTrial) => string | null): Counts {
  const groups = [...groupBy(trials, keyFor)];
  return Object.fromEntries(groups.flatMap(([value, group]) => (value === null ? [] : [[value, group.length]])));
}
