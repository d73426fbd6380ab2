import { distance } from "fastest-levenshtein";

/** The known name that `written` is plausibly a slip for, if there is one. */
export function nearest(written: string, known: readonly string[]): string | undefined {
  const slips = (name: string) => distance(written, name);
  const words = written.split(/[_-]/).filter((word) => word.length > 3);
  const isPlausible = (name: string) =>
    slips(name) <= Math.max(1, Math.min(written.length, name.length) / 3) ||
    [...written].sort().join("") === [...name].sort().join("") ||
    words.some((word) => name.split(/[_-]/).some((part) => part.startsWith(word.replace(/s$/, ""))));
  return known.filter(isPlausible).sort((a, b) => slips(a) - slips(b))[0];
}
