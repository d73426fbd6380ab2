import { type FinishedTrial, groupBy, runsOf } from "../analysis/trials.ts";
import { labelOf } from "../report/arm-tables.ts";
import { details } from "../report/details.ts";
import { failureOf, type Report } from "../report/report.ts";
import type { Row } from "../report/sources/source.ts";
import { comparisons, headline, record } from "../report/summary.ts";
import { trialPath } from "../results/folders.ts";
import type { FigureData, GridColumn, GridRun, PageData } from "./data/page.ts";

export function pageData(report: Report): PageData {
  const tasks = [...new Set(report.rows.flatMap((row) => row.tasks))].sort();
  return {
    title: report.title,
    headline: headline(report, Infinity),
    comparisons: comparisons(report),
    details: [...details(report, Infinity), ...record(report)],
    figures: figureData(report),
    tasks,
    columns: report.rows.map((row) => columnOf(report, row, tasks)),
  };
}

export function figureData({ arms, comparisons, scripted, provenance }: Report): FigureData {
  return {
    caveats: [
      ...(scripted ? ["Scripted model: this says nothing about any real model."] : []),
      ...(provenance?.split === "tuning" ? ["Tuning split: exploratory, and not the registered result."] : []),
      ...(arms.some(({ standing }) => standing === "tried") ? ["Tried tasks: picked by hand, and not a sample."] : []),
    ],
    // A file that gives no total has neither a rate nor bounds worth drawing.
    arms: arms
      .filter(({ rate, missing }) => rate !== null || missing > 0)
      .map((arm) => {
        const { name, standing, tasks, rate, ci, bounds, cost_per_task } = arm;
        return { name, label: labelOf(arm), standing, tasks, rate, ci, bounds, cost_per_task };
      }),
    comparisons: comparisons.map(({ arm, baseline, standing, difference, ci, margin, look }) => {
      return { arm, baseline, standing, difference, ci, margin, repeated: look !== undefined };
    }),
  };
}

function columnOf({ experiment, arms }: Report, { name, repeats, ...row }: Row, tasks: string[]): GridColumn {
  const planned = new Set(row.tasks);
  const byTask = groupBy(
    row.trials.toSorted((a, b) => a.repeat - b.repeat),
    ({ task }) => task,
  );
  const gridRunOf = (run: FinishedTrial, counted: FinishedTrial): GridRun => ({
    repeat: run.repeat,
    cause: failureOf(run, experiment) ?? undefined,
    path: run.id ? trialPath(run.id) : undefined,
    cost: run.cost ?? undefined,
    flagged: run.flags.length > 0 || undefined,
    replaced: run !== counted || undefined,
  });
  const runsFor = (task: string) =>
    (byTask.get(task) ?? []).flatMap((trial) => runsOf(trial).map((run) => gridRunOf(run, trial)));
  const cells = tasks.map((task) => (planned.has(task) ? runsFor(task) : null));
  const [label = name] = arms.filter((arm) => arm.name === name).map(labelOf);
  // A later version is named as in "small (with reruns)".
  const isVersion = arms.some((arm) => name.startsWith(`${arm.name} (`));
  return { name, label, isVersion, repeats, cells };
}
