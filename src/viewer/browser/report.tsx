import { useLayoutEffect } from "preact/hooks";
import { CAUSES, type Cause } from "../../analysis/failures.ts";
import type { Block } from "../../report/document.ts";
import { count } from "../../text/figures.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { GridRun, PageData } from "../data/page.ts";
import { costFigure } from "../figures/cost.ts";
import { differencesFigure, ratesFigure } from "../figures/intervals.ts";
import { type Filters, linkTo } from "./address.ts";
import { Figure } from "./figure.tsx";
import { Grid } from "./grid.tsx";
import { LivePanel } from "./live.tsx";
import { Search } from "./search.tsx";
import type { Stories } from "./stories.ts";
import { Blocks, TableView } from "./table.tsx";
import { hasResult, nameOf } from "./tasks.ts";

const MAX_ARMS_IN_HALF_WIDTH = 12;

const scrollTo = (id: string) => document.getElementById(id)?.scrollIntoView();

export function ReportView({ data, filters, stories }: { data: PageData; filters: Filters; stories: Stories }) {
  const { headline, comparisons, details, figures, columns } = data;
  // The run goes before the main table, and the figures after it and its notes.
  const firstTable = headline.findIndex(({ kind }) => kind === "table");
  const firstHeading = endOfFirstSection(headline);
  const runs = columns.flatMap(({ cells }) => cells.flatMap((cell) => cell ?? []));
  const explained = runs.some(({ cause }) => cause && cause !== "unknown");
  const searchable = runs.some(({ path }) => path);
  const contents = Object.entries({
    results: "Results",
    comparisons: comparisons.length > 0 && "Comparisons",
    failures: explained && "Why trials fail",
    tasks: "Tasks",
    search: searchable && "Search",
    details: details.length > 0 && "Details",
  }).filter(([, label]) => label);
  // An address that someone sent opens where they were looking.
  useLayoutEffect(() => {
    if (Object.values(filters).some(Boolean)) scrollTo(filters.search ? "search" : "tasks");
  }, []);
  return (
    <>
      <nav aria-label="Contents">
        {contents.map(([id, label]) => (
          <button type="button" class="quiet" key={id} onClick={() => scrollTo(id)}>
            {label}
          </button>
        ))}
      </nav>
      <main>
        <section id="results">
          <Blocks blocks={headline.slice(0, firstTable)} />
          <LivePanel data={data} filters={filters} />
          <Blocks blocks={headline.slice(firstTable, firstHeading)} />
          <Terms />
          <div class={figures.arms.length > MAX_ARMS_IN_HALF_WIDTH ? undefined : "figures"}>
            <Figure name="rates" data={figures} draw={ratesFigure} />
            <Figure name="cost" data={figures} draw={costFigure} />
          </div>
          <Blocks blocks={headline.slice(firstHeading)} />
        </section>
        {comparisons.length > 0 && <Comparisons data={data} />}
        {explained && <Failures data={data} />}
        <Grid data={data} filters={filters} />
        {searchable && <Search {...{ data, filters, stories }} />}
        <section id="details">
          <Blocks blocks={details} />
        </section>
      </main>
    </>
  );
}

function endOfFirstSection(blocks: readonly Block[]): number {
  const next = blocks.findIndex(({ kind }, index) => index > 0 && kind === "heading");
  return next < 0 ? blocks.length : next;
}

function Terms() {
  return (
    <details class="terms">
      <summary>New to these terms?</summary>
      <p>
        A <b>task</b> is a bug in a repository, with tests that tell whether it is fixed. An <b>arm</b> is one way of
        solving tasks: a model, an agent and their settings. A <b>trial</b> is one arm's attempt at one task, and it is{" "}
        <b>resolved</b> if its patch makes the task's target tests pass and breaks no others.
      </p>
      <p>
        The <b>95% interval</b> holds the rates on tasks like these that the results do not rule out. An arm is{" "}
        <b>registered</b> if it was planned before any formal trial ran, and <b>post hoc</b> if it was decided later.
      </p>
      <p>
        The <b>context</b> is all that the model is sent at a step. A <b>compaction</b> replaces it with something
        shorter once it passes a threshold.
      </p>
    </details>
  );
}

function Comparisons({ data: { comparisons, figures } }: { data: PageData }) {
  // The links and the figure belong to the comparisons, and so come before any planned looks.
  const looks = endOfFirstSection(comparisons);
  return (
    <section id="comparisons">
      <Blocks blocks={comparisons.slice(0, looks)} />
      <p class="on-screen">
        The tasks on which they differ:{" "}
        {figures.comparisons.map(({ arm, baseline }, index) => (
          <>
            {index > 0 && ", "}
            <a href={linkTo({ arm, baseline, differ: "1" })} onClick={() => scrollTo("tasks")}>
              {plainLine(`${arm} and ${baseline}`)}
            </a>
          </>
        ))}
        .
      </p>
      <div class="figures">
        <Figure name="differences" data={figures} draw={differencesFigure} />
      </div>
      <Blocks blocks={comparisons.slice(looks)} />
    </section>
  );
}

function Failures({ data: { columns } }: { data: PageData }) {
  const arms = columns.map((column) => ({
    arm: column.name,
    label: nameOf(column),
    runs: column.cells.flatMap((runs) => runs ?? []).filter((run) => hasResult(run, "unresolved")),
  }));
  const all = arms.flatMap(({ runs }) => runs);
  // Rows that are versions of one arm share trials, which a total would count twice.
  const addsUp = arms.length > 1 && columns.every(({ isVersion }) => !isVersion);
  const lines = addsUp ? [...arms, { arm: "", label: "All arms", runs: all }] : arms;
  const causes = (Object.keys(CAUSES) as Cause[]).filter((cause) => all.some((run) => run.cause === cause));
  const results = ["unresolved", ...causes];
  const countOf = (runs: GridRun[], result: string) => count(runs.filter((run) => hasResult(run, result)).length);
  const rows = lines.map(({ label, runs }) => [label, ...results.map((result) => countOf(runs, result))]);
  const link = (row: number, column: number) =>
    column > 0 && rows[row]?.[column] !== "0"
      ? linkTo({ arm: lines[row]?.arm, result: results[column - 1] })
      : undefined;
  return (
    <section id="failures">
      <h2>Why trials fail</h2>
      <TableView
        link={link}
        onFollow={() => scrollTo("tasks")}
        table={{ header: ["Arm", "Unresolved", ...causes.map((cause) => CAUSES[cause].label)], rows, labels: 1 }}
      />
      <p class="hint">Each unresolved trial counts once, under the first cause that applies.</p>
      {causes.map((cause) => (
        <p class="hint" key={cause}>
          <b>{CAUSES[cause].label}.</b> {CAUSES[cause].meaning}
        </p>
      ))}
    </section>
  );
}
