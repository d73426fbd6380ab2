import type { Pack } from "../data/page.ts";
import { matchIn, patternOf, patternOfJson, type SearchProgress } from "../data/search.ts";
import type { TrialStory } from "../data/trial.ts";

/** Where the page gets its trials: from its own file, or from `view`. */
export interface Stories {
  read(path: string): Promise<TrialStory>;
  /** Goes on from the trial at `from`, and stops after a moment, so that results come as they are found. */
  search(query: string, from: number): Promise<SearchProgress>;
}

export async function fetchJson<Value>(path: string, query: Record<string, string> = {}): Promise<Value> {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("`swetrial view` has stopped. Start it again to go on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const servedStories: Stories = {
  read: (path) => fetchJson("trial", { path }),
  search: (query, from) => fetchJson("search", { query, from: String(from) }),
};

const PACKS_AT_ONCE = 4;

export function packedStories(packs: readonly Pack[]): Stories {
  const packOfTrial = packs.flatMap((pack) => pack.paths.map(() => pack));
  return {
    async read(path) {
      const pack = packs.find(({ paths }) => paths.includes(path));
      if (!pack) throw new Error("This page does not hold that trial. It may have finished after the page was made.");
      return JSON.parse((await unpack(pack))[pack.paths.indexOf(path)] ?? "");
    },
    async search(query, from) {
      const first = packs.indexOf(packOfTrial[from] as Pack);
      const next = packs.slice(first, first + PACKS_AT_ONCE);
      const lines = (await Promise.all(next.map(unpack))).flat();
      const pattern = patternOfJson(query);
      const stories = lines.filter((line) => pattern.test(line)).map((line): TrialStory => JSON.parse(line));
      return {
        matches: stories.flatMap((story) => matchIn(story, patternOf(query))),
        searched: from + next.flatMap(({ paths }) => paths).length,
        total: packOfTrial.length,
      };
    },
  };
}

/** A line of JSON for each of the pack's trials. */
async function unpack({ id, file }: Pack): Promise<string[]> {
  const binary = atob(await (file ? fromScript(file) : fromPage(id)));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  return text.trimEnd().split("\n");
}

/** The packs come after this script, so the first screen does not wait for them. */
async function fromPage(id: string): Promise<string> {
  if (document.readyState === "loading") await new Promise((done) => addEventListener("DOMContentLoaded", done));
  return document.getElementById(id)?.textContent ?? "";
}

function fromScript(src: string): Promise<string> {
  const script = Object.assign(document.createElement("script"), { src });
  const loaded = new Promise<string>((resolve, reject) => {
    script.onload = () => resolve(script.dataset.pack ?? "");
    script.onerror = () => reject(new Error(`Trials are in ${decodeURIComponent(src)}, which is not beside the page.`));
  });
  document.head.append(script);
  return loaded.finally(() => script.remove());
}
