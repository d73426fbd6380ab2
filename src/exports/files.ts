// Results in the formats of others: predictions for the harness, trajectories in ATIF, and a leaderboard's folder.

import { basename } from "node:path";
import { stringify } from "yaml";
import type { FinishedTrial } from "../analysis/trials.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { toJson } from "../report/formats/json.ts";
import { toMarkdown } from "../report/formats/markdown.ts";
import { type Report, reportOf } from "../report/report.ts";
import type { ExperimentSource, StoredRow } from "../report/sources/experiment.ts";
import { headline, record } from "../report/summary.ts";
import { readTrialEvents } from "../results/trial-events.ts";
import { toAtif } from "./atif.ts";

/** One repeat of one row. */
export interface Selection {
  source: ExperimentSource;
  row: StoredRow;
  trials: FinishedTrial[];
}

/** Files come one at a time, since all the journals of a run need not fit in memory. */
export type Files = Iterable<[path: string, text: string]>;

/** What the harness reads: a list in a `.json` file, and otherwise one a line. */
export function predictions(selection: Selection, file: string): string {
  const { model } = selection.row.settings;
  const model_name_or_path = [model, selection.row.arm]
    .filter(Boolean)
    .join("-")
    .replace(/[^\w.-]/g, "_");
  const all = Array.from(journals(selection), ([instance_id, events]) => ({
    instance_id,
    model_name_or_path,
    model_patch: eventsOf(events, "exit")[0]?.patch ?? "",
  }));
  return /\.json$/i.test(file) ? toJson(all) : all.map((prediction) => toJson(prediction, 0)).join("");
}

export function* trajectories(selection: Selection): Files {
  const { model } = selection.row.settings;
  if (model === null) return;
  for (const [task, events] of journals(selection)) yield [`${task}.json`, toJson(toAtif(events, model))];
}

export function* leaderboard(selection: Selection): Files {
  const { source, row } = selection;
  const report = reportOf({
    ...source,
    rows: [{ ...row, repeats: 1, trials: selection.trials }],
    comparisons: [],
    references: [],
  });
  yield ["all_preds.jsonl", predictions(selection, "all_preds.jsonl")];
  yield ["metadata.yaml", metadata(report, row)];
  yield ["README.md", toMarkdown([...headline(report), ...record(report)]) + CHECKLIST];
  for (const [path, text] of trajectories(selection)) yield [`trajs/${path}`, text];
  for (const [task, events] of journals(selection)) {
    const files = { "patch.diff": eventsOf(events, "exit")[0]?.patch ?? "", ...eventsOf(events, "verdict")[0]?.files };
    for (const [file, text] of Object.entries(files)) yield [`logs/${task}/${basename(file)}`, text];
  }
}

const CHECKLIST = `
## Checklist

Tick what you can vouch for, and fill in the blanks in metadata.yaml.

- [ ] Each task had one attempt (pass@1)
- [ ] The agent knew nothing of the tests that grade it
- [ ] The agent was given no hints
- [ ] The agent could not browse for solutions
`;

function metadata({ title }: Report, { name, settings }: StoredRow): string {
  const model = settings.model === null ? [] : [settings.model];
  return stringify({
    info: { name: `${title}: ${name}`, site: null, report: null, authors: null, logo: null },
    tags: { checked: false, model, org: [], os_model: null, os_system: null, system: { attempts: 1 } },
    assets: { logs: null, trajs: null },
  });
}

function* journals({ source, trials }: Selection): Iterable<[task: string, events: JournalEvent[]]> {
  for (const { task, id } of trials) if (id) yield [task, readTrialEvents(source.experiment, id)];
}
