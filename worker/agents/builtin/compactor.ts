import type { Reply } from "../../../src/formats/calls.ts";
import type { EventOf, JournalEvent } from "../../../src/formats/journal.ts";
import { clipBytes, clipCharacters } from "./strategies/clip.ts";
import type {
  Action,
  CompactionReply,
  Helpers,
  Question,
  Round,
  Step,
  Strategy,
  Summary,
} from "./strategies/strategy.ts";

/** What a strategy's `show` may add to the cap, for a label and a notice of what is left out. */
const SHOW_MARGIN = 200;
/** Under `tool_choice: "none"`, llama.cpp and its like pass a tool call on as text, in the model's own markup. */
const RAW_TOOL_CALL = /^\s*(<[^>\s]{0,12}(tool.call|function|python_tag)|\[TOOL_CALLS\])/;

/** Calls one trial's strategy, and gathers from the journal all that the strategy is told. */
export class Compactor {
  /** How the compaction that is under way has gone so far. */
  replies: CompactionReply[] = [];
  overflows = 0;
  readonly #strategy: Strategy;
  readonly #helpers: Helpers;
  readonly #task: string;
  readonly #actions: Action[] = [];
  readonly #outputs = new Map<number, string>();
  readonly #earlier: Round["earlier"] = [];

  constructor(strategy: Strategy, helpers: Helpers, task: string) {
    this.#strategy = strategy;
    this.#helpers = helpers;
    this.#task = task;
  }

  observe(event: JournalEvent): void {
    if (event.type === "action") {
      const { id, tool, command, exit_code, output } = event;
      this.#actions.push({ id, tool, command, exit_code, changed: [] });
      this.#outputs.set(id, output);
    } else if (event.type === "files") {
      const action = this.#actions.findLast(({ id }) => id === event.action);
      if (action) action.changed = event.changes.map(({ path }) => path);
    } else if (event.type === "call") {
      const { text, cut_off } = event.reply;
      this.replies.push({ text, cut_off, problem: problemOf(event.reply) });
    } else if (event.type === "compaction") {
      this.#earlier.push({ summary: event.text, memory: event.memory ?? event.state });
    }
  }

  endRound(): void {
    this.replies = [];
    this.overflows = 0;
  }

  show({ id, tool, output }: EventOf<"action">, cap: number): string {
    const shown = this.#strategy.show?.({ ...this.#helpers, action: id, tool, text: output, cap });
    return shown === undefined ? clipBytes(output, cap) : clipCharacters(shown, cap + SHOW_MARGIN);
  }

  next(steps: Step[], room: number, actions = this.#actions): Question | Summary | "failed" {
    const { replies, overflows } = this;
    const output = (action: number) => this.#outputs.get(action) ?? "";
    const past = { task: this.#task, steps, actions, output, earlier: this.#earlier };
    const next = this.#strategy.compact?.({ ...this.#helpers, ...past, replies, overflows, room }) ?? { summary: "" };
    return next === "failed" || "ask" in next ? next : { ...next, summary: this.#helpers.clip(next.summary, room) };
  }

  /** Undefined for a strategy that keeps no steps. */
  keep(steps: Step[], { summary, memory }: Summary, room: number): Step[] | undefined {
    return this.#strategy.keep?.({ ...this.#helpers, steps, summary, memory, room });
  }

  /**
   * Starts a compaction of one made-up step, to learn how much room the strategy's question needs.
   * A strategy that cannot work at all is so found before any call is paid for.
   */
  rehearse(room: number): Question | undefined {
    const call = { action: 1, tool: "bash", arguments: '{"command":"true"}', output: "[no output]" };
    const action = { id: 1, tool: "bash", command: "true", exit_code: 0, changed: [] };
    const first = this.next([{ id: 1, text: "", calls: [call] }], room, [action]);
    return first !== "failed" && "ask" in first ? first : undefined;
  }
}

function problemOf({ cut_off, tool_calls, text }: Reply): string | null {
  if (cut_off) return "The reply was cut off at the output limit.";
  if (tool_calls.length > 0 || RAW_TOOL_CALL.test(text)) return "The reply called a tool.";
  return text.trim() === "" ? "The reply had no text." : null;
}
