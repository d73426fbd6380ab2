import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { messageOf } from "../../formats/errors.ts";
import { count, counted, dollars } from "../../text/figures.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { Live, PageData, PageStart } from "../data/page.ts";
import { type Filters, linkTo } from "./address.ts";
import { fetchJson } from "./stories.ts";
import { TableView } from "./table.tsx";
import { nameOf } from "./tasks.ts";

const POLL_MS = 250;
const MAX_LISTED = 50;

/** Null in the offline file. */
export const LiveContext = createContext<Live | null>(null);

export function useLive(start: PageStart): { data: PageData; live: Live | null } {
  const [state, setState] = useState({ data: start.data, live: "live" in start ? start.live : null });
  useEffect(() => {
    if (!("live" in start)) return;
    let { data, live } = start;
    const poll = async () => {
      const before = live;
      try {
        const now = await fetchJson<Live>("live");
        if (now.version !== live.version) data = await fetchJson<PageData>("data");
        live = now;
      } catch (error) {
        live = { ...live, problem: messageOf(error) };
      }
      if (JSON.stringify(live) !== JSON.stringify(before)) setState({ data, live });
      setTimeout(poll, POLL_MS);
    };
    poll();
  }, [start]);
  return state;
}

export function LivePanel({ data, filters }: { data: PageData; filters: Filters }) {
  const live = useContext(LiveContext);
  if (!live) return null;
  const { problem, active, spend, workers, trials } = live;
  const warning = problem && (
    <p class="notice" role="alert">
      What follows may be out of date. {plainLine(problem)}
    </p>
  );
  if (active === null) return warning || null;
  const listed = trials.slice(0, MAX_LISTED);
  const rows = listed.map(({ task, label, doing, steps, cost }) => [task, label, doing, count(steps), dollars(cost)]);
  const progress = progressOf(data);
  return (
    <section class="live" aria-label="The run">
      {warning}
      <p>
        <strong class={active ? "active" : ""}>{active ? "Running" : "Not running"}</strong> · {spend}
        {workers.length > 0 && ` · ${counted(workers.length, "worker")}`}
      </p>
      <div class="progress">
        {progress.map(({ name, done, planned }) => (
          <label key={name}>
            <span>
              {name} <small>{`${count(done)} of ${count(planned)} finished`}</small>
            </span>
            <progress max={planned} value={done} />
          </label>
        ))}
      </div>
      {workers.map(({ id, concurrency, doing, notices }) => (
        <p class="hint" key={id}>
          Worker {plainLine(id)}, {concurrency} at a time: {doing.length > 0 ? counted(doing.length, "job") : "idle"}.{" "}
          <b>{plainLine(notices.join(" "))}</b>
        </p>
      ))}
      {trials.length > 0 && (
        <TableView
          table={{ header: [active ? "Under way" : "Begun", "Arm", "Latest", "Steps", "Cost"], rows, labels: 3 }}
          link={(row, column) => {
            const trial = listed[row];
            return column === 0 && trial ? linkTo({ ...filters, task: trial.task, trials: [trial.path] }) : undefined;
          }}
        />
      )}
      {trials.length > listed.length && <p class="hint">And {count(trials.length - listed.length)} more.</p>}
    </section>
  );
}

function progressOf({ columns }: PageData) {
  return columns.map((column) => {
    const cells = column.cells.filter((runs) => runs !== null);
    const done = cells.flat().filter(({ replaced }) => !replaced).length;
    return { name: nameOf(column), done, planned: cells.length * column.repeats };
  });
}
