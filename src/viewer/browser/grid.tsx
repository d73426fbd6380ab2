import { useContext, useState } from "preact/hooks";
import { CAUSES } from "../../analysis/failures.ts";
import { sum } from "../../formats/numbers.ts";
import { count, counted, dollars } from "../../text/figures.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { GridColumn, GridRun, PageData } from "../data/page.ts";
import { type Filters, linkTo, NO_FILTERS, navigate, replaceAddress } from "./address.ts";
import { inPieces, Printing } from "./printing.ts";
import { Select } from "./select.tsx";
import { SortHeader } from "./table.tsx";
import {
  chosenColumns,
  chosenTasks,
  describeRun,
  differs,
  hasResult,
  nameOf,
  OTHER_RESULTS,
  runName,
  shareResolved,
  sortOf,
  trialsToOpen,
} from "./tasks.ts";

/** The grid starts with about this many marks, within these rows, and doubles as its end is neared. */
const FIRST = { marks: 1000, leastRows: 30, mostRows: 100 };
/** With more arms than this, their names stand upright. */
const MAX_LEVEL_NAMES = 8;
const PRINTED_MARKS = 24;

interface Props {
  data: PageData;
  filters: Filters;
}

/** Tasks by arms, with a mark for each run. */
export function Grid({ data, filters }: Props) {
  const [columns, tasks] = [chosenColumns(data, filters), chosenTasks(data, filters)];
  const printing = useContext(Printing);
  const repeats = Math.max(...columns.map((column) => column.repeats));
  const pieces = printing ? inPieces(columns, Math.max(1, Math.floor(PRINTED_MARKS / repeats))) : [columns];
  const opens = data.columns.some(({ cells }) => cells.some((runs) => runs?.[0]?.path));
  return (
    <section id="tasks">
      <h2>Tasks</h2>
      <Controls data={data} filters={filters} />
      <p role="status">{summaryOf(data, columns, tasks, filters)}</p>
      {tasks.length > 0 &&
        pieces.map((piece, index) => (
          <Marks
            key={`${index} ${linkTo({ ...filters, sort: "", search: "" })}`}
            {...{ data, filters, tasks }}
            columns={piece}
          />
        ))}
      <p class="hint">
        ✓ resolved, ✗ unresolved, ? not finished, ⚑ flagged; a blank is a task that the arm does not run. A struck-out
        mark was replaced by its rerun.
        {opens && <span class="on-screen"> Select a mark to read that trial, or a task to read two side by side.</span>}
      </p>
    </section>
  );
}

function Controls({ data, filters }: Props) {
  const arms = data.columns.map((column): [string, string] => [column.name, nameOf(column)]);
  const causes = Object.entries(CAUSES).map(([cause, { label }]): [string, string] => [cause, label]);
  const columns = chosenColumns(data, filters);
  const differing = data.tasks.filter((_, task) => differs(columns, task)).length;
  const cleared = { ...NO_FILTERS, search: filters.search };
  return (
    <div class="controls">
      <input
        type="search"
        placeholder="Find a task"
        aria-label="Find a task"
        value={filters.find}
        onInput={({ currentTarget }) => replaceAddress({ find: currentTarget.value })}
      />
      {arms.length > 1 && (
        <>
          <Select
            label="Arm"
            value={filters.arm}
            options={[["", "All arms"], ...arms]}
            onChoose={(arm) => navigate({ arm })}
          />
          <Select
            label="Against"
            value={filters.baseline}
            options={[["", "Against…"], ...arms]}
            onChoose={(baseline) => navigate({ baseline })}
          />
        </>
      )}
      <Select
        label="Result"
        value={filters.result}
        onChoose={(result) => navigate({ result })}
        options={[["", "Any result"], ...Object.entries(OTHER_RESULTS), ...causes]}
      />
      {(columns.length > 1 || filters.differ) && (
        <label>
          <input
            type="checkbox"
            checked={filters.differ !== ""}
            onChange={({ currentTarget }) => navigate({ differ: currentTarget.checked ? "1" : "" })}
          />
          Only disagreements ({count(differing)})
        </label>
      )}
      {linkTo(filters) !== linkTo(cleared) && <a href={linkTo(cleared)}>Clear</a>}
    </div>
  );
}

function summaryOf(data: PageData, columns: GridColumn[], tasks: number[], { result, find, differ }: Filters): string {
  const runs = tasks.flatMap((task) => columns.flatMap(({ cells }) => cells[task] ?? []));
  const matching = new Set(runs.filter((run) => hasResult(run, result)).map((run) => run.path ?? run));
  const chosen = [
    find && `named “${plainLine(find)}”`,
    differ && "on which the arms differ",
    result && `with ${counted(matching.size, "trial")} of that result`,
  ].filter(Boolean);
  const all = counted(data.tasks.length, "task");
  const shown = chosen.length > 0 ? `${count(tasks.length)} of ${all}, ${chosen.join(", ")}.` : `${all}.`;
  const [first, second, third] = columns;
  if (!first || !second || third) return shown;
  const wins = (a: GridColumn, b: GridColumn) => {
    const ahead = tasks.filter((task) => {
      const [own, other] = [shareResolved(a, task), shareResolved(b, task)];
      return own !== undefined && other !== undefined && own > other;
    });
    return `${nameOf(a)} does better on ${count(ahead.length)}`;
  };
  return `${shown} ${wins(first, second)}, and ${wins(second, first)}.`;
}

function Marks({ data, filters, columns, tasks }: Props & { columns: GridColumn[]; tasks: number[] }) {
  const marksInRow = sum(columns.map(({ repeats }) => repeats));
  const [rows, setRows] = useState(
    Math.min(FIRST.mostRows, Math.max(FIRST.leastRows, Math.ceil(FIRST.marks / marksInRow))),
  );
  const shown = useContext(Printing) ? tasks : tasks.slice(0, rows);
  const sort = sortOf(filters.sort);
  const header = (name: string, label: string) => {
    const direction = sort.name === name ? sort.direction : undefined;
    const onSort = () => replaceAddress({ sort: `${direction === "ascending" ? "down" : "up"}:${name}` });
    return (
      <SortHeader key={name} {...{ direction, onSort }}>
        {label}
      </SortHeader>
    );
  };
  const onScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }) => {
    if (rows < tasks.length && box.scrollTop + 2 * box.clientHeight > box.scrollHeight) setRows(rows * 2);
  };
  return (
    <div class={`scrolls grid ${columns.length > MAX_LEVEL_NAMES ? "upright" : ""}`} onScroll={onScroll}>
      <table aria-rowcount={tasks.length + 1}>
        <thead>
          <tr>
            {header("", "Task")}
            {columns.map((column) => header(column.name, nameOf(column)))}
          </tr>
        </thead>
        <tbody>
          {shown.map((index) => {
            const task = data.tasks[index] ?? "";
            return (
              <tr key={index}>
                <th scope="row">
                  <a href={linkTo({ ...filters, task, trials: trialsToOpen(columns, index, filters.result) })}>
                    {plainLine(task)}
                  </a>
                </th>
                {columns.map((column) => (
                  <td key={column.name}>{marksOf(task, column, column.cells[index], filters)}</td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
      {shown.length < tasks.length && (
        <button type="button" class="quiet" onClick={() => setRows(Infinity)}>
          Show all {count(tasks.length)}
        </button>
      )}
    </div>
  );
}

function marksOf(task: string, column: GridColumn, runs: GridRun[] | null | undefined, filters: Filters) {
  if (!runs) return null;
  const missing = column.repeats - runs.filter(({ replaced }) => !replaced).length;
  const finished = runs.map((run) => {
    const cost = run.cost === undefined ? "" : `, ${dollars(run.cost)}`;
    const name = `${plainLine(task)} in ${runName(column, run)}: ${describeRun(run)}${cost}`;
    const classes = [
      run.cause ? "unresolved" : "resolved",
      run.replaced && "replaced",
      !hasResult(run, filters.result) && "other",
    ];
    const attributes = { class: `mark ${classes.filter(Boolean).join(" ")}`, title: name, "aria-label": name };
    const sign = `${run.cause ? "✗" : "✓"}${run.flagged ? "⚑" : ""}`;
    if (!run.path) {
      return (
        <span role="img" {...attributes}>
          {sign}
        </span>
      );
    }
    return (
      <a href={linkTo({ ...filters, task, trials: [run.path] })} {...attributes}>
        {sign}
      </a>
    );
  });
  const name = `${plainLine(task)} in ${nameOf(column)}: not finished`;
  const unfinished = () => (
    <span role="img" class="mark missing" title={name} aria-label={name}>
      ?
    </span>
  );
  return [...finished, ...Array.from({ length: missing }, unfinished)];
}
