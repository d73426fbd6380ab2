import type { TrialStory } from "./trial.ts";

export const MAX_QUERY_LENGTH = 200;
const AROUND = { before: 50, after: 110 };

/** A trial in which a search found something, with the first place that it did. */
interface Match {
  path: string;
  /** How many of its commands and outputs hold the text. */
  places: number;
  /** The section's place among the trial's findings and timeline together. */
  section: number;
  where: string;
  excerpt: [before: string, found: string, after: string];
}

/** One stretch of a search, which is done once `searched` reaches `total`. Both count trials. */
export interface SearchProgress {
  matches: Match[];
  searched: number;
  total: number;
}

/** Matches the query as it is written, in any letter case. */
export function patternOf(query: string): RegExp {
  return new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}

export function matchIn({ path, findings, timeline }: TrialStory, pattern: RegExp): Match[] {
  const places = [...findings, ...timeline].flatMap(({ title, parts }, section) =>
    parts.flatMap(({ kind, text }) => {
      const found = kind === "command" || kind === "output" ? pattern.exec(text) : null;
      return found ? [{ section, where: `${title}, ${kind}`, excerpt: excerptOf(found) }] : [];
    }),
  );
  return places.slice(0, 1).map((first) => ({ path, places: places.length, ...first }));
}

function excerptOf({ input, index, 0: found }: RegExpExecArray): Match["excerpt"] {
  const end = index + found.length;
  const before = input.slice(Math.max(0, index - AROUND.before), index);
  const [after = ""] = input.slice(end, end + AROUND.after).split("\n");
  return [before.slice(before.lastIndexOf("\n") + 1), found, after];
}

/** Matches the query as JSON writes it, which spares parsing what cannot hold it. */
export function patternOfJson(query: string): RegExp {
  return patternOf(JSON.stringify(query).slice(1, -1));
}
