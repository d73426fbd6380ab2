import { CAUSES, type Cause } from "../../analysis/failures.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { GridColumn, GridRun, PageData } from "../data/page.ts";
import type { Filters } from "./address.ts";

export const OTHER_RESULTS = { resolved: "Resolved", unresolved: "Unresolved", flagged: "Flagged" };

export function nameOf({ label }: GridColumn): string {
  return plainLine(label);
}

export function verdictOf(cause: Cause | null | undefined): string {
  if (!cause) return "resolved";
  return cause === "unknown" ? "unresolved" : `unresolved: ${CAUSES[cause].label.toLowerCase()}`;
}

export function describeRun({ cause, flagged, replaced }: GridRun): string {
  return [verdictOf(cause), flagged && "flagged", replaced && "replaced by its rerun"].filter(Boolean).join(", ");
}

export function runName(column: GridColumn, { repeat }: GridRun): string {
  return column.repeats > 1 ? `${nameOf(column)}, repeat ${repeat}` : nameOf(column);
}

/** `result` is a cause, one of `OTHER_RESULTS`, or empty for any. A replaced run counts for none. */
export function hasResult({ cause, flagged, replaced }: GridRun, result: string): boolean {
  if (result === "") return true;
  const results = [cause, cause ? "unresolved" : "resolved", flagged && "flagged"];
  return !replaced && results.includes(result);
}

/** The share of a task's repeats that are resolved, or undefined until all have finished. */
export function shareResolved({ cells, repeats }: GridColumn, task: number): number | undefined {
  const runs = cells[task]?.filter(({ replaced }) => !replaced) ?? [];
  return runs.length === repeats ? runs.filter(({ cause }) => !cause).length / repeats : undefined;
}

export function differs(columns: readonly GridColumn[], task: number): boolean {
  return new Set(columns.flatMap((column) => shareResolved(column, task) ?? [])).size > 1;
}

export function chosenColumns({ columns }: PageData, { arm, baseline }: Filters): GridColumn[] {
  const chosen = [...new Set([arm, baseline])].flatMap((wanted) => columns.filter(({ name }) => name === wanted));
  return chosen.length > 0 ? chosen : columns;
}

/** The tasks that the filters leave, in their order, each by its place in `data.tasks`. */
export function chosenTasks(data: PageData, filters: Filters): number[] {
  const { find, differ, result, sort } = filters;
  const columns = chosenColumns(data, filters);
  const wanted = find.trim().toLowerCase();
  const tasks = [...data.tasks.keys()].filter(
    (task) =>
      data.tasks[task]?.toLowerCase().includes(wanted) &&
      (!differ || differs(columns, task)) &&
      columns.some(({ cells }) => (result ? cells[task]?.some((run) => hasResult(run, result)) : cells[task])),
  );
  const { name, direction } = sortOf(sort);
  const by = data.columns.find((column) => column.name === name);
  const sign = direction === "ascending" ? 1 : -1;
  // A share is at most 1, so unfinished tasks come last in either direction.
  const rank = (task: number) => (by ? (shareResolved(by, task) ?? 2 * sign) : task);
  return tasks.sort((a, b) => sign * (rank(a) - rank(b)));
}

/** `sort` is `up:ARM` or `down:ARM`. With no arm, it is by the task's id. */
export function sortOf(sort: string) {
  const direction = sort.startsWith("down:") ? ("descending" as const) : ("ascending" as const);
  return { name: sort.slice(sort.indexOf(":") + 1), direction };
}

/** What opening a task shows: a run that the filter asks for, or a failure, and beside it one that ended otherwise. */
export function trialsToOpen(columns: readonly GridColumn[], task: number, result: string): string[] {
  const runs = columns.flatMap((column) => (column.cells[task] ?? []).map((run) => ({ ...run, column })));
  const counted = runs.filter(({ path, replaced }) => path && !replaced);
  const first = counted.find((run) => hasResult(run, result || "unresolved")) ?? counted[0];
  const others = counted.filter(({ path, column }) => path !== first?.path && column !== first?.column);
  const second = others.find(({ cause }) => Boolean(cause) !== Boolean(first?.cause)) ?? others[0];
  return counted.flatMap((run) => (run === first || run === second ? (run.path ?? []) : []));
}
