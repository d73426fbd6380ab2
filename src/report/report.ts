import { type Compaction, compactionOf } from "../analysis/compaction.ts";
import { type Compared, compare } from "../analysis/comparisons.ts";
import { type Costs, costsOf, NO_COSTS, recordedCost, repricedCost } from "../analysis/costs.ts";
import { type Rate, rateOf, rateOfCount, ratesBy, rateWithoutFlagged } from "../analysis/rates.ts";
import { type FinishedTrial, groupBy, runsOf } from "../analysis/trials.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { Prices } from "../formats/model.ts";
import { costOf } from "../formats/spend.ts";
import { conclusionOf } from "./conclusion.ts";
import { NO_SETTINGS, type Provenance, type Row, type Settings, type Source, type Standing } from "./sources/source.ts";

type Tally = Record<string, number>;

export interface ArmReport extends Rate, Costs, Settings {
  name: string;
  standing: Standing;
  repeats: number;
  reruns: number;
  repriced: Costs | null;
  without_flagged: ReturnType<typeof rateWithoutFlagged>;
  by_repo: ReturnType<typeof ratesBy>;
  by_difficulty: ReturnType<typeof ratesBy>;
  exit_reasons: Tally;
  outcomes: Tally;
  /** How many runs each version of the worker's code ended. */
  code: Tally;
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
  prices: Prices | null;
  provenance: Provenance | null;
  rows: Row[];
  experiment?: Experiment;
}

export const SCRIPTED_NOTICE = "The model is scripted: these figures say nothing about any real model.";

export function isScripted(model: string | null): boolean {
  return model?.startsWith("scripted") ?? false;
}

export function reportOf(source: Source): Report {
  const { title, question, rows, prices, provenance } = source;
  const arms = rows.map((row) => armReport(row, prices));
  const unfinished = arms.filter(({ missing, superseded }) => missing > 0 && !superseded);
  const scripted = arms.some(({ model }) => isScripted(model));
  const pairings = source.comparisons.map((one) => ({
    ...one,
    arm: rowNamed(rows, one.arm),
    baseline: rowNamed(rows, one.baseline),
  }));
  return {
    version: 1,
    title,
    question,
    finished: unfinished.length === 0,
    scripted,
    notices: [
      ...(unfinished.length > 0 ? [unfinishedNotice(unfinished)] : []),
      ...(scripted ? [SCRIPTED_NOTICE] : []),
      ...source.notices,
    ],
    arms: [...arms, ...source.references.map((reference) => referenceReport(reference, prices))],
    comparisons: compare(pairings).map((one) => ({ ...one, conclusion: conclusionOf(one) })),
    prices,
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

function unfinishedNotice(arms: readonly ArmReport[]): string {
  const gaps = arms.map(({ name, missing, tasks, repeats }) => `${missing} of ${tasks * repeats} in ${name}`);
  return `UNFINISHED: trials are missing (${gaps.join("; ")}). Such a row has bounds, not a rate.`;
}

function armReport(row: Row, prices: Prices | null): ArmReport {
  const { name, standing, repeats, trials } = row;
  const runs = trials.flatMap(runsOf);
  return {
    name,
    standing,
    ...rateOf(row),
    ...costsOf(row, recordedCost),
    ...row.settings,
    repeats,
    reruns: runs.length - trials.length,
    repriced: prices && costsOf(row, (trial) => repricedCost(trial, prices)),
    without_flagged: rateWithoutFlagged(row),
    by_repo: ratesBy(row, "repo"),
    by_difficulty: ratesBy(row, "difficulty"),
    exit_reasons: tally(trials, "exit_reason"),
    outcomes: tally(trials, "outcome"),
    code: tally(runs, "code"),
    compaction: compactionOf(runs),
  };
}

function referenceReport(reference: Source["references"][number], prices: Prices | null): ArmReport {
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

function tally(trials: readonly FinishedTrial[], field: "exit_reason" | "outcome" | "code"): Tally {
  const groups = [...groupBy(trials, (trial) => trial[field])];
  return Object.fromEntries(groups.flatMap(([value, group]) => (value === null ? [] : [[value, group.length]])));
}
