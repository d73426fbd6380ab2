import type { ToolCall } from "../../../../src/formats/calls.ts";
import { sha256 } from "../../../../src/formats/hash.ts";
import type { NewEvent } from "../../../../src/formats/journal.ts";
import { isObject, parseJson } from "../../../../src/formats/json.ts";
import type { Piece } from "./conversation.ts";

// Turns an outside agent's requests into the events that the built-in agent would have journalled. Each request
// repeats the history, so only what the earlier ones did not hold is kept.

/** Characters. A shorter stretch that two texts share is repeated, and not replaced by a note. */
const SHORTEST_SHARED = 500;
const TEXTS_COMPARED = 4;
const SHELL_TOOL = /bash|shell|exec|terminal|command|^(run|sh)$/i;

type Role = "system" | "user";
export type TranscriptEvent = Extract<NewEvent, { type: "action" | "message" }>;

export class Transcript {
  #actions = 0;
  /** Tool calls whose outputs no request has held yet, by id, with when the agent was given them. */
  readonly #awaited = new Map<string, { call: ToolCall; since: number }>();
  readonly #answered = new Set<string>();
  /** For the hash of each text, the most times that one request has held it. */
  readonly #seen = new Map<string, number>();
  #lastTexts: readonly string[] = [];

  expect(calls: readonly ToolCall[]): void {
    for (const call of calls) this.#awaited.set(call.id, { call, since: performance.now() });
  }

  /** The events for what is new in a request. */
  read(pieces: readonly Piece[]): TranscriptEvent[] {
    // Some servers give every call the same id. The last output with that id is then the new one.
    const outputs = new Map(pieces.flatMap((piece) => (piece.role === "tool" ? [[piece.id, piece.text]] : [])));
    const actions = [...outputs].flatMap(([id, text]) => this.#action(id, text) ?? []);
    const texts = pieces.flatMap((piece) => {
      if (piece.role !== "tool") return `${piece.role}:${piece.text}`;
      return this.#answered.has(piece.id) ? [] : `user:${piece.text}`;
    });
    // Only the time for all of a reply's calls together is known, and the first one gets it.
    const timed = actions.map((action, index) => ({ ...action, ms: index === 0 ? action.ms : 0 }));
    return [...timed, ...this.#messages(texts, pieces.at(-1)?.role !== "tool")];
  }

  #action(id: string, output: string): Extract<NewEvent, { type: "action" }> | undefined {
    const awaited = this.#awaited.get(id);
    if (!awaited) return undefined;
    this.#awaited.delete(id);
    this.#answered.add(id);
    const { call, since } = awaited;
    const what = { id: ++this.#actions, tool_call: id, tool: call.name, command: commandOf(call) };
    const ms = Math.round(performance.now() - since);
    return { type: "action", ...what, output, exit_code: null, timed_out: false, ms };
  }

  /** Each text starts with its role. It is new if no earlier request held it as often. */
  #messages(texts: readonly string[], endsWithText: boolean): TranscriptEvent[] {
    const counts = new Map<string, number>();
    const isRetry = texts.length === this.#lastTexts.length && texts.every((text, at) => text === this.#lastTexts[at]);
    const fresh = texts.filter((text, at) => {
      const [hash, count] = [sha256(text), (counts.get(text) ?? 0) + 1];
      const seen = this.#seen.get(hash) ?? 0;
      counts.set(text, count);
      this.#seen.set(hash, Math.max(seen, count));
      // A request's last text is new even if an earlier request held it, since the agent may have dropped that one.
      return count > seen || (endsWithText && !isRetry && at === texts.length - 1);
    });
    const dropped = this.#lastTexts.filter((text) => !counts.has(text));
    this.#lastTexts = texts;
    return (["system", "user"] as const).flatMap((role) => {
      const earlier = ofRole(role, dropped).sort((a, b) => b.length - a.length);
      const parts = ofRole(role, fresh).map((text) => withoutRepeats(text, earlier.slice(0, TEXTS_COMPARED)));
      return parts.length > 0 ? { type: "message" as const, role, text: parts.join("\n\n") } : [];
    });
  }
}

function ofRole(role: Role, texts: readonly string[]): string[] {
  return texts.filter((text) => text.startsWith(role)).map((text) => text.slice(role.length + 1));
}

/** Some agents keep their whole history in one message that grows. Its start and its end are then as before. */
function withoutRepeats(text: string, earlier: readonly string[]): string {
  const shortened = earlier.map((before) => {
    const most = Math.min(text.length, before.length);
    let [head, tail] = [0, 0];
    while (head < most && text[head] === before[head]) head++;
    while (head + tail < most && text.at(-1 - tail) === before.at(-1 - tail)) tail++;
    const note = (same: string) => (same.length < SHORTEST_SHARED ? same : `[${same.length} characters as before]`);
    const end = text.length - tail;
    return note(text.slice(0, head)) + text.slice(head, end) + note(text.slice(end));
  });
  return shortened.reduce((shortest, next) => (next.length < shortest.length ? next : shortest), text);
}

/** Null unless the tool is a shell. */
function commandOf({ name, arguments: written }: ToolCall): string | null {
  if (!SHELL_TOOL.test(name)) return null;
  const input = parseJson(written);
  const command = isObject(input) ? (input.command ?? input.cmd) : undefined;
  if (!Array.isArray(command)) return typeof command === "string" ? command : null;
  // Some agents' shell tools take a program's arguments, such as ["bash", "-lc", SCRIPT].
  const words = command.filter((word) => typeof word === "string");
  return words.length === 3 && /^-l?c$/.test(String(words[1])) ? String(words[2]) : words.join(" ");
}
