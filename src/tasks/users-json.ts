import { messageOf, Refusal } from "../formats/errors.ts";

const MAX_NESTING = 64;
const MAX_VALUES = 20_000_000;
/** Far past the longest id and the most tasks, which other limits refuse. */
const [MAX_KEY_LENGTH, MAX_KEYS] = [500, 1_000_000];
/** Python writes these for a number that it lacks. */
const NOT_A_NUMBER = /NaN|-?Infinity/y;
const QUOTED_TEXT = /^(?:Unexpected token .+?, )?(?:\.{3})?"(.*)"(?:\.{3})? is not valid JSON$/s;

/**
 * Parses JSON from outside, after one pass that does what JSON.parse does not. It bounds the size, since brackets and
 * commas take many times their length in memory. It finds an outermost key that comes twice, of which the last would
 * silently win. And it reads NaN as null. `before` is the count of values in a file's earlier lines.
 */
export function parseUsersJson(text: string, place: string, before = 0): { value: unknown; values: number } {
  const keys = new Set<string>();
  const pieces: string[] = [];
  let depth = 0;
  let values = before;
  let copied = 0;
  let lastString = "";
  let duplicate: string | undefined;
  for (let at = 0; at < text.length; at++) {
    switch (text[at]) {
      case '"': {
        const end = closingQuote(text, at);
        if (depth === 1) lastString = text.slice(at + 1, Math.min(end, at + 1 + MAX_KEY_LENGTH));
        at = end;
        break;
      }
      case "[":
      case "{":
        depth++;
        values++;
        break;
      case "]":
      case "}":
        depth--;
        break;
      case ",":
        values++;
        break;
      case ":":
        if (depth !== 1) break;
        if (keys.has(lastString)) duplicate ??= lastString;
        if (keys.size < MAX_KEYS) keys.add(lastString);
        break;
      case "N":
      case "I":
      case "-":
        NOT_A_NUMBER.lastIndex = at;
        if (!NOT_A_NUMBER.test(text)) break;
        pieces.push(text.slice(copied, at), "null");
        copied = NOT_A_NUMBER.lastIndex;
        at = copied - 1;
        values++;
    }
    if (depth > MAX_NESTING) throw new Refusal(`${place} is nested more than ${MAX_NESTING} levels deep.`);
    if (values > MAX_VALUES) throw new Refusal(`${place} is over the limit of ${MAX_VALUES} JSON values.`);
  }
  const value = parse(pieces.join("") + text.slice(copied), place);
  if (duplicate !== undefined) throw new Refusal(`${place} has a duplicate of ${duplicate}. Keep one.`);
  return { value, values };
}

function parse(text: string, place: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // Node quotes the text around the fault. The file may be a private one, named by someone else's experiment.
    const quoted = QUOTED_TEXT.exec(messageOf(error))?.[1];
    const cause = quoted === undefined ? messageOf(error) : `unexpected text near position ${text.indexOf(quoted)}`;
    throw new Refusal(`${place}: not JSON (${cause}). Use a list in .json, or one task a line in .jsonl.`);
  }
}

function closingQuote(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at;
}
