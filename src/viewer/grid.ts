import { type FinishedTrial, groupBy, runsOf } from "../analysis/trials.ts";
import type { Row } from "../report/sources/source.ts";
import { trialPath } from "../results/folders.ts";
import { words } from "../text/figures.ts";
import { escaped } from "./markup.ts";

const MISSING = '<span class="mark missing" title="not finished">?</span>';

/** Tasks by arms, with a mark for each run. A mark with a journal behind it is a button. */
export function grid(rows: readonly Row[]): string {
  const tasks = [...new Set(rows.flatMap((row) => row.tasks))].sort();
  const columns = rows.map((row) => ({
    ...row,
    planned: new Set(row.tasks),
    byTask: groupBy(row.trials, ({ task }) => task),
  }));
  const lines = tasks.map((task) => {
    const verdicts = new Set(columns.flatMap(({ byTask }) => byTask.get(task) ?? []).map(({ resolved }) => resolved));
    const cells = columns.map(({ planned, byTask, repeats }) =>
      planned.has(task) ? `<td>${marks(byTask.get(task) ?? [], repeats)}</td>` : "<td></td>",
    );
    return { disagrees: verdicts.size > 1, markup: `<th scope="row">${escaped(task)}</th>${cells.join("")}` };
  });
  const opens = rows.some(({ trials }) => trials.some(({ id }) => id));
  return `<h2>Tasks</h2>
<div class="controls">
<input type="search" id="task-filter" placeholder="Find a task" aria-label="Find a task">
<label><input type="checkbox" id="disagreements"> Only disagreements (${lines.filter((line) => line.disagrees).length})</label>
<span>✓ resolved, ✗ not, ? not finished, ⚑ flagged; a pale mark was replaced by its rerun.${opens ? " Select one to read the trial." : ""}</span>
</div>
<div class="scrolls" id="grid"><table>
<thead><tr><th>Task</th>${rows.map(({ name, standing }) => `<th>${escaped(name)}${standing === "post_hoc" ? ", post hoc" : ""}</th>`).join("")}</tr></thead>
<tbody>${lines.map(({ disagrees, markup }) => `<tr${disagrees ? " data-disagrees" : ""}>${markup}</tr>`).join("\n")}</tbody>
</table></div>`;
}

function marks(trials: readonly FinishedTrial[], repeats: number): string {
  const inOrder = trials.toSorted((a, b) => a.repeat - b.repeat);
  const finished = inOrder.flatMap((trial) => runsOf(trial).map((run) => mark(run, run !== trial)));
  return finished.join("") + MISSING.repeat(repeats - trials.length);
}

function mark({ resolved, outcome, exit_reason, flags, id }: FinishedTrial, replaced: boolean): string {
  const verdict = resolved ? "resolved" : "unresolved";
  const tip = words([outcome ?? verdict, exit_reason].filter(Boolean).join(", "));
  const attributes = `class="mark ${verdict}${replaced ? " replaced" : ""}" title="${tip}"`;
  const sign = `${resolved ? "✓" : "✗"}${flags.length > 0 ? "⚑" : ""}`;
  if (!id) return `<span ${attributes}>${sign}</span>`;
  return `<button ${attributes} data-trial="${escaped(trialPath(id))}">${sign}</button>`;
}
