import { stringify } from "csv-stringify/sync";
import { recordedCost, repricedCost } from "../../analysis/costs.ts";
import { countOverRuns } from "../../analysis/sensitivity.ts";
import { type FinishedTrial, known, runsOf, slotKey } from "../../analysis/trials.ts";
import { Refusal } from "../../formats/errors.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { sinceRestart } from "../../formats/journal.ts";
import { workingSeconds } from "../../formats/measures.ts";
import type { Rates } from "../../formats/model.ts";
import { sum } from "../../formats/numbers.ts";
import { slotsOf } from "../../formats/plan.ts";
import { readTrialEvents } from "../../results/trial-events.ts";
import { plainLine } from "../../text/terminal-text.ts";
import { differingKeys, settingCells } from "../differing-settings.ts";
import { type ArmReport, failureOf, isScripted, pricesFor, type Report } from "../report.ts";

const COLUMNS = `arm instance_id repeat status resolved cost repriced_cost standing split model scripted imported source
  config repo difficulty exit_reason outcome flags rerun steps compactions input_tokens cached_input_tokens
  cache_write_tokens output_tokens reasoning_tokens code agent strategy limit threshold seconds failure resumes
  restarts`.split(/\s+/);

const SETTING_LENGTH = 300;

/**
 * A line for every planned trial, so that a missing one cannot drop out of a spreadsheet's denominator. After the fixed
 * columns comes one for each setting that differs between the arms.
 */
export function toCsv(report: Report): string {
  if (report.rows.some(({ totalUnknown }) => totalUnknown)) {
    throw new Refusal(
      "The file leaves out the tasks that failed, and so would the CSV. Say how many were run with --tasks.",
    );
  }
  const settings = differingKeys(report.arms).map((key) => ({
    key,
    cells: settingCells(report.arms, key, SETTING_LENGTH),
  }));
  const lines = report.rows.flatMap((row, index) => {
    const trials = new Map(row.trials.map((trial) => [slotKey(trial), trial]));
    const ofRow = { ...settingsOf(report.arms[index] as ArmReport), split: report.provenance?.split };
    return slotsOf(row.tasks, row.repeats).map(({ task, repeat }) => {
      const trial = trials.get(slotKey({ task, repeat }));
      const facts = trial && factsOf(trial, pricesFor(report, row.settings.model), report.experiment);
      const line: Record<string, unknown> = {
        ...ofRow,
        instance_id: task,
        repeat,
        status: trial ? "finished" : "unfinished",
        ...facts,
        // An outside agent compacts where we cannot see it.
        ...(ofRow.agent && { compactions: null }),
      };
      return [...COLUMNS.map((column) => line[column]), ...settings.map(({ cells }) => cells[index])];
    });
  });
  const header = [...COLUMNS, ...settings.map(({ key }) => key)];
  const cast = { boolean: String, string: (text: string) => plainLine(text).trim() };
  return stringify([header, ...lines], { escape_formulas: true, quoted_match: /;/, cast });
}

/** An outside agent manages its own context. */
function settingsOf({ name, standing, model, imported, source, config, agent, context }: ArmReport) {
  const { strategy, limit, threshold } = (agent === null && context) || {};
  return {
    arm: name,
    standing,
    model,
    scripted: isScripted(model),
    imported,
    source,
    config,
    agent,
    strategy,
    limit,
    threshold,
  };
}

/** A result of version 1 does not hold its time, but its journal does. */
function secondsOf({ measures, id, exit_reason }: FinishedTrial, experiment: Experiment | undefined): number {
  if (measures?.seconds !== undefined) return measures.seconds;
  return experiment && id && exit_reason ? workingSeconds(sinceRestart(readTrialEvents(experiment, id))) : Number.NaN;
}

/** Counts cover both runs of a trial that was run again, as its cost does. */
function factsOf(trial: FinishedTrial, prices: Rates | null, experiment: Experiment | undefined) {
  const total = (countOf: (measures: NonNullable<FinishedTrial["measures"]>) => number | undefined) =>
    known(sum(runsOf(trial).map(({ measures }) => (measures && countOf(measures)) ?? Number.NaN)));
  const tokens = (["input", "cached_input", "cache_write", "output", "reasoning"] as const).map((kind) => [
    `${kind}_tokens`,
    total(({ usage }) => usage && usage.agent[kind] + usage.compaction[kind]),
  ]);
  return {
    ...trial,
    cost: known(recordedCost(trial)),
    repriced_cost: prices && known(repricedCost(trial, prices)),
    flags: trial.flags.map(({ kind }) => kind).join(" "),
    rerun: trial.replaced !== undefined,
    steps: total(({ steps }) => steps),
    compactions: total(({ compactions }) => compactions),
    ...Object.fromEntries(tokens),
    seconds: known(Math.round(10 * sum(runsOf(trial).map((run) => secondsOf(run, experiment)))) / 10),
    failure: failureOf(trial, experiment),
    resumes: trial.resumes === undefined ? null : countOverRuns(trial, "resumes"),
    restarts: trial.restarts === undefined ? null : countOverRuns(trial, "restarts"),
  };
}
