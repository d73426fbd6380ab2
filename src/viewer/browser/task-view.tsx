import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { dollars } from "../../text/figures.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { PageData } from "../data/page.ts";
import { type Address, CLOSED, filtersOf, linkTo, navigate } from "./address.ts";
import { LiveContext } from "./live.tsx";
import { Pane } from "./pane.tsx";
import { Select } from "./select.tsx";
import type { Stories } from "./stories.ts";
import { TableView } from "./table.tsx";
import { chosenColumns, chosenTasks, describeRun, runName, trialsToOpen } from "./tasks.ts";

/** One task, with up to two of its trials side by side. With none open, it lists how each arm did. */
export function TaskView({ data, address, stories }: { data: PageData; address: Address; stories: Stories }) {
  const { task, trials } = address;
  const filters = filtersOf(address);
  const heading = useFocusAndEscape();
  const index = data.tasks.indexOf(task);
  const runs = data.columns.flatMap((column) =>
    (column.cells[index] ?? []).map((run) => ({ ...run, name: runName(column, run) })),
  );
  const unfinished = useContext(LiveContext)?.trials.filter((trial) => trial.task === task) ?? [];
  // Where two rows share a trial, the first names it.
  const names = new Map<string, string>();
  for (const { path, name, replaced } of runs) {
    if (path && !names.has(path)) names.set(path, replaced ? `${name}, before its rerun` : name);
  }
  for (const { path, label } of unfinished) names.set(path, label);
  const options = [...names].map(([path, name]): [string, string] => {
    const run = runs.find((one) => one.path === path);
    return [path, `${name} (${run ? describeRun({ ...run, replaced: undefined }) : "unfinished"})`];
  });
  const others = options.filter(([path]) => !trials.includes(path));
  const open = (paths: string[]) => navigate({ trials: paths, sections: [] });

  const listed = chosenTasks(data, filters);
  const neighbour = (label: string, offset: number) => {
    const other = listed.includes(index) ? listed[listed.indexOf(index) + offset] : undefined;
    if (other === undefined) return null;
    const paths = trialsToOpen(chosenColumns(data, filters), other, filters.result);
    return <a href={linkTo({ ...filters, task: data.tasks[other], trials: paths })}>{label}</a>;
  };
  const rows = runs.map((run) => [run.name, describeRun(run), dollars(run.cost ?? null)]);
  const linkOf = (row: number, column: number) => {
    const path = runs[row]?.path;
    return path && column === 0 ? linkTo({ ...address, trials: [path] }) : undefined;
  };
  return (
    <main class="task-view">
      <header>
        <a href={linkTo(filters)}>← Report</a>
        <h1 ref={heading} tabIndex={-1}>
          {plainLine(task)}
        </h1>
        {trials.length === 1 && others.length > 0 && (
          <Select
            label="Compare with"
            value=""
            options={[["", "Compare with…"], ...others]}
            onChoose={(path) => open([...trials, path])}
          />
        )}
        {neighbour("Previous task", -1)}
        {neighbour("Next task", 1)}
      </header>
      <div class="panes">
        {trials.map((path, side) => (
          <Pane
            key={path}
            {...{ path, side, stories }}
            search={address.search}
            section={address.sections[side]}
            name={names.get(path) ?? path}
            events={unfinished.find((trial) => trial.path === path)?.events}
          >
            <Select
              label="Trial"
              value={path}
              options={options.filter(([one]) => one === path || !trials.includes(one))}
              onChoose={(other) => open(trials.with(side, other))}
            />
            {trials.length > 1 && (
              <button type="button" class="quiet" onClick={() => open(trials.toSpliced(side, 1))}>
                Close
              </button>
            )}
          </Pane>
        ))}
        {trials.length === 0 && (
          <div class="pane">
            <div class="story">
              {runs.length === 0 ? (
                <p>No trial of this task has finished.</p>
              ) : (
                <TableView table={{ header: ["Arm", "Result", "Cost"], rows, labels: 2 }} link={linkOf} />
              )}
            </div>
          </div>
        )}
      </div>
    </main>
  );
}

/** The keyboard's focus comes here, and goes back where it was. */
function useFocusAndEscape() {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    const onKey = ({ key }: KeyboardEvent) => key === "Escape" && navigate(CLOSED);
    heading.current?.focus();
    addEventListener("keydown", onKey);
    return () => {
      removeEventListener("keydown", onKey);
      queueMicrotask(() => opener?.focus({ preventScroll: true }));
    };
  }, []);
  return heading;
}
