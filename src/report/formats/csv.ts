import { stringify } from "csv-stringify/sync";
import { recordedCost, repricedCost } from "../../analysis/costs.ts";
import { type FinishedTrial, keyOf, known, runsOf } from "../../analysis/trials.ts";
import type { Prices } from "../../formats/model.ts";
import { plainLine } from "../../text/terminal-text.ts";
import { isScripted, type Report } from "../report.ts";
import type { Row } from "../sources/source.ts";

const COLUMNS = `arm instance_id repeat status resolved cost repriced_cost standing split model scripted imported source
  config repo difficulty exit_reason outcome flags rerun steps compactions input_tokens cached_input_tokens
  cache_write_tokens output_tokens reasoning_tokens code`.split(/\s+/);

/** A line for every planned trial, so that a missing one cannot drop out of a spreadsheet's denominator. */
export function toCsv(report: Report): string {
  const lines = report.rows.flatMap((row) => {
    const trials = new Map(row.trials.map((trial) => [keyOf(trial), trial]));
    const ofRow = { ...row.settings, arm: row.name, standing: row.standing, scripted: isScripted(row.settings.model) };
    return planned(row).map(({ task, repeat }) => {
      const trial = trials.get(keyOf({ task, repeat }));
      const status = trial ? "finished" : "unfinished";
      const facts = trial && factsOf(trial, report.prices);
      return { ...ofRow, split: report.provenance?.split, instance_id: task, repeat, status, ...facts };
    });
  });
  const cast = { boolean: String, string: (text: string) => plainLine(text).trim() };
  return stringify(lines, { header: true, columns: COLUMNS, escape_formulas: true, quoted_match: /;/, cast });
}

function planned({ tasks, repeats }: Row) {
  return tasks.flatMap((task) => Array.from({ length: repeats }, (_, index) => ({ task, repeat: index + 1 })));
}

/** Counts cover both runs of a trial that was run again, as its cost does. */
function factsOf(trial: FinishedTrial, prices: Prices | null) {
  const total = (countOf: (measures: NonNullable<FinishedTrial["measures"]>) => number | undefined) =>
    known(runsOf(trial).reduce((sum, { measures }) => sum + ((measures && countOf(measures)) ?? Number.NaN), 0));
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
  };
}
