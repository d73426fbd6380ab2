import { locate } from "../api/project.ts";
import { Refusal } from "../formats/errors.ts";
import { latest } from "../formats/ledger-entry.ts";
import { Split } from "../formats/plan.ts";
import { readLedger } from "../ledger/ledger.ts";
import { type Block, paragraph, section } from "../report/formats/document.ts";
import { toTerminal } from "../report/formats/terminal.ts";
import { rowNamed } from "../report/report.ts";
import { experimentSource } from "../report/sources/experiment.ts";
import { readJournal, trialPath } from "../results/folders.ts";
import { count } from "../text/figures.ts";
import { type ContextSizes, readTrialPage } from "../viewer/trial-page.ts";
import { writeOutput } from "./output.ts";

const BARS = "▁▂▃▄▅▆▇█";

/** Every run of the task that the options leave: in each arm, and before and after an overflow. */
export default function show(name: string, task: string, options: { split?: Split; arm?: string; repeat?: number }) {
  const { sample } = latest(readLedger(locate(name, {}))).plan;
  const split = options.split ?? Split.options.find((one) => sample[one].includes(task));
  if (!split || !sample[split].includes(task)) {
    throw new Refusal(
      `${task} is not in the ${options.split ? `${options.split} split` : "sample"}. See preregistration/${name}/sample.json.`,
    );
  }
  const { rows } = experimentSource(locate(name, {}), split);
  const ofArm = rows.filter(({ arm }) => (options.arm ?? arm) === arm);
  const ids = (ofArm.length > 0 ? ofArm : [rowNamed(rows, options.arm ?? "")]).flatMap(({ arm, configs }) =>
    configs.map((config) => ({ split, arm, config, task, repeat: options.repeat ?? 1 })),
  );
  const distinct = new Map(ids.map((id) => [trialPath(id), id]));
  const begun = [...distinct.values()].filter((id) => readJournal(locate(name, {}), id).length > 0);
  if (begun.length === 0)
    throw new Refusal(`${task} has no journal there: it has not run, or only its outcome was imported.`);
  const pages = begun.map((id) => readTrialPage(locate(name, {}), id));
  writeOutput(toTerminal(pages.flatMap(({ top, sizes, rest }) => [...top, ...sparkline(sizes), ...rest])), undefined);
}

function sparkline({ tokens, compactions }: ContextSizes): Block[] {
  if (tokens.length === 0) return [];
  const peak = Math.max(1, ...tokens);
  const bars = tokens.map(
    (size, index) => BARS[Math.round((size / peak) * (BARS.length - 1))] + (compactions.includes(index + 1) ? "|" : ""),
  );
  return section(`Input at each step, up to ${count(peak)} tokens; | is a compaction`, [paragraph(bars.join(""))]);
}
