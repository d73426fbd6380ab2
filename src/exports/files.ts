// Results in the formats of others: predictions for the harness, trajectories in ATIF, and a leaderboard's folder.

import { basename } from "node:path";
import { stringify } from "yaml";
import type { FinishedTrial } from "../analysis/trials.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { damaged } from "../formats/jsonl.ts";
import { toJson } from "../report/formats/json.ts";
import { toMarkdown } from "../report/formats/markdown.ts";
import { type Report, reportOf } from "../report/report.ts";
import type { ExperimentSource } from "../report/sources/experiment.ts";
import type { StoredRow } from "../report/sources/stored-rows.ts";
import { headline, record } from "../report/summary.ts";
import { trialFile } from "../results/folders.ts";
import { atPrices } from "../results/repricing.ts";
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
  const all = Array.from(journals(selection), ([task, events]) => prediction(selection.row, task, events));
  return /\.json$/i.test(file) ? toJson(all) : all.map((one) => toJson(one, 0)).join("");
}

function prediction({ settings, arm }: StoredRow, task: string, events: readonly JournalEvent[]) {
  const model_name_or_path = [settings.model, arm]
    .filter(Boolean)
    .join("-")
    .replace(/[^\w.-]/g, "_");
  return { instance_id: task, model_name_or_path, model_patch: eventsOf(events, "exit")[0]?.patch ?? "" };
}

export function* trajectories(selection: Selection): Files {
  for (const [task, events] of journals(selection)) yield* trajectory(selection.row, `${task}.json`, events);
}

/** None for an imported patch. Its calls are at the row's prices, which may have been corrected since it ran. */
function trajectory({ settings: { trial_config } }: StoredRow, path: string, events: readonly JournalEvent[]): Files {
  return trial_config ? [[path, toJson(toAtif(atPrices(events, trial_config.model.prices), trial_config))]] : [];
}

export function* leaderboard(selection: Selection): Files {
  const { source, row, trials } = selection;
  const report = reportOf({ ...source, rows: [{ ...row, repeats: 1, trials }], comparisons: [], references: [] });
  yield ["metadata.yaml", metadata(report, row)];
  yield ["README.md", toMarkdown([...headline(report), ...record(report)]) + CHECKLIST];
  const lines = [];
  for (const [task, events] of journals(selection)) {
    const predicted = prediction(row, task, events);
    lines.push(toJson(predicted, 0));
    yield* trajectory(row, `trajs/${task}.json`, events);
    const files = { "patch.diff": predicted.model_patch, ...eventsOf(events, "verdict")[0]?.files };
    for (const [file, text] of Object.entries(files)) yield [`logs/${task}/${basename(file)}`, text];
  }
  yield ["all_preds.jsonl", lines.join("")];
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
  for (const { task, id } of trials) {
    if (!id) continue;
    const events = readTrialEvents(source.experiment, id);
    // Without this, a lost journal would be exported as an empty patch.
    if (eventsOf(events, "verdict").length === 0) {
      throw damaged(trialFile(source.experiment, id, "journal.jsonl"), "is missing or cut short");
    }
    yield [task, events];
  }
}
