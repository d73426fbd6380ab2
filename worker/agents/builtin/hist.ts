import { messageOf } from "../../../src/formats/errors.ts";
import type { EventOf } from "../../../src/formats/journal.ts";
import { withinTime } from "./pattern-time.ts";
import type { HistInput } from "./tools.ts";

const MOST_MATCHES = 50;
const MATCH_CHARACTERS = 200;
const DEFAULT_LINES = 100;

/** Searches or reads the outputs of earlier shell actions, outside the container. */
export function hist(input: HistInput, actions: readonly EventOf<"action">[]): string {
  const chosen = actions.filter(({ id, command }) => command !== null && id === (input.action ?? id));
  const [first] = chosen;
  if (!first) return "There is no such bash action.";
  if (input.pattern) return searchFor(input.pattern, chosen);
  if (input.action === undefined) return "Give a pattern or an action.";
  const lines = first.output.split("\n");
  const start = Math.max(1, Math.floor(input.from_line || 1)) - 1;
  const shown = lines.slice(start, start + Math.max(1, input.lines || DEFAULT_LINES));
  if (shown.length === 0) return `Action ${first.id} has only ${lines.length} lines.`;
  return `Lines ${start + 1}-${start + shown.length} of ${lines.length}:\n${shown.join("\n")}`;
}

function searchFor(pattern: string, actions: readonly EventOf<"action">[]): string {
  try {
    return withinTime(() => search(new RegExp(pattern), actions));
  } catch (error) {
    return error instanceof SyntaxError ? messageOf(error) : "The search took too long. Use a simpler pattern.";
  }
}

function search(pattern: RegExp, actions: readonly EventOf<"action">[]): string {
  const matches: string[] = [];
  for (const { id, command, output } of actions) {
    for (const [number, line] of [command ?? "", ...output.split("\n")].entries()) {
      const at = line.search(pattern);
      if (at < 0) continue;
      if (matches.length === MOST_MATCHES) return `${matches.join("\n")}\nThere are more. Narrow the pattern.`;
      const start = Math.max(0, Math.min(at - MATCH_CHARACTERS / 4, line.length - MATCH_CHARACTERS));
      const excerpt = line.slice(start, start + MATCH_CHARACTERS).replace(/\p{Surrogate}/gu, "");
      matches.push(`action ${id}, ${number === 0 ? "command" : `line ${number}`}: ${excerpt}`);
    }
  }
  return matches.join("\n") || "No match.";
}
