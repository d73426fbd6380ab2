import { useEffect, useMemo, useState } from "preact/hooks";
import { messageOf } from "../../formats/errors.ts";
import { count, counted } from "../../text/figures.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { PageData } from "../data/page.ts";
import { MAX_QUERY_LENGTH, type SearchProgress } from "../data/search.ts";
import { type Filters, linkTo, replaceAddress } from "./address.ts";
import type { Stories } from "./stories.ts";
import { runName, verdictOf } from "./tasks.ts";

const TYPING_MS = 120;
const PAGE_OF_MATCHES = 30;

type SearchState = SearchProgress & { query: string; problem?: string };

/** Looks through the commands and outputs of every finished trial. */
export function Search({ data, filters, stories }: { data: PageData; filters: Filters; stories: Stories }) {
  const progress = useSearch(stories, filters.search);
  const [listed, setListed] = useState(PAGE_OF_MATCHES);
  const trials = useMemo(() => trialsByPath(data), [data]);
  const matches = progress?.matches ?? [];
  return (
    <section id="search" class={progress ? undefined : "on-screen"}>
      <h2>Search</h2>
      <input
        type="search"
        class="wide"
        maxLength={MAX_QUERY_LENGTH}
        value={filters.search}
        aria-label="Search commands and outputs"
        placeholder="Search commands and outputs, in every trial"
        onInput={({ currentTarget }) => replaceAddress({ search: currentTarget.value })}
      />
      <p role="status">{progress && statusOf(progress)}</p>
      {progress?.problem && <p class="notice">{plainLine(progress.problem)}</p>}
      <ol class="matches">
        {matches.slice(0, listed).map(({ path, places, section, where, excerpt: [before, found, after] }) => {
          const { task = "", label = path } = trials.get(path) ?? {};
          return (
            <li key={path}>
              <a href={linkTo({ ...filters, task, trials: [path], sections: [section] })}>{label}</a>{" "}
              <small>{plainLine(where) + (places > 1 ? `, and ${counted(places - 1, "more place")}` : "")}</small>
              <code>
                {plainLine(before)}
                <mark>{plainLine(found)}</mark>
                {plainLine(after)}
              </code>
            </li>
          );
        })}
      </ol>
      {matches.length > listed && (
        <button type="button" onClick={() => setListed(listed * 4)}>
          Show more
        </button>
      )}
    </section>
  );
}

function useSearch(stories: Stories, query: string): SearchState | null {
  const [progress, setProgress] = useState<SearchState | null>(null);
  useEffect(() => {
    if (query.trim() === "") return;
    let wanted = true;
    const search = async (sofar: SearchState): Promise<void> => {
      const next = await stories.search(query, sofar.searched).then(
        (found): SearchState => ({ ...found, query, matches: [...sofar.matches, ...found.matches] }),
        (error): SearchState => ({ ...sofar, problem: messageOf(error) }),
      );
      if (!wanted) return;
      setProgress(next);
      if (!next.problem && next.searched < next.total) search(next);
    };
    const timer = setTimeout(() => search({ query, matches: [], searched: 0, total: 0 }), TYPING_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [stories, query]);
  return progress?.query === query ? progress : null;
}

function statusOf({ matches, searched, total, problem }: SearchState): string {
  const found = `Found in ${count(matches.length)} of ${counted(searched, "trial")}`;
  if (problem) return `${found}; the others could not be searched.`;
  return searched < total ? `${found} so far, of ${count(total)}…` : `${found}.`;
}

function trialsByPath({ tasks, columns }: PageData) {
  const trials = new Map<string | undefined, { task: string; label: string }>();
  for (const column of columns.toReversed()) {
    for (const [index, task] of tasks.entries()) {
      for (const run of column.cells[index] ?? []) {
        trials.set(run.path, {
          task,
          label: `${plainLine(task)} in ${runName(column, run)} (${verdictOf(run.cause)})`,
        });
      }
    }
  }
  return trials;
}
