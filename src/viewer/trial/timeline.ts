import { known } from "../../analysis/trials.ts";
import { withReruns } from "../../formats/actions.ts";
import type { ToolCall } from "../../formats/calls.ts";
import { type EventOf, eventsOf, type JournalEvent } from "../../formats/journal.ts";
import { parseJson } from "../../formats/json.ts";
import { sum } from "../../formats/numbers.ts";
import { count, counted, dollars } from "../../text/figures.ts";
import { someOf } from "../../text/lists.ts";
import type { Part, Section } from "../data/trial.ts";
import { bothEnds, note, quoted, warning } from "./parts.ts";
import { stateLines } from "./state-lines.ts";

const MAX_OUTPUT_CHARACTERS = 100_000;

type CallEvent = EventOf<"call">;
type ActionEvent = EventOf<"action">;

/** The prompts, steps and compactions of a journal. A run that was given up comes before the one that counts. */
export function timelineOf(events: readonly JournalEvent[]): Section[] {
  const restarts = events.flatMap(({ type }, index) => (type === "restart" ? index : []));
  return [0, ...restarts].flatMap(
    (start, run) => new RunTimeline(withReruns(events.slice(start, restarts[run]))).sections,
  );
}

/** A shell call as its command line, and any other as its name and arguments. */
export function commandOf({ name, arguments: input }: ToolCall): string {
  const { command } = Object(parseJson(input));
  return name.toLowerCase() === "bash" && typeof command === "string" ? command : `${name} ${input}`;
}

/** Null where any call has no price. */
export function costOfCalls(calls: readonly CallEvent[]): number | null {
  return known(sum(calls.map(({ cost }) => cost ?? Number.NaN)));
}

/** Makes the sections of one run of the agent, from its start to its end or its restart. */
class RunTimeline {
  readonly sections: Section[] = [];
  readonly #steps: Section[] = [];
  readonly #actions: ActionEvent[] = [];
  /** From each tool call that has not run yet to where its command stands. */
  readonly #awaited = new Map<string, { step: Section; command: Part }>();
  /** These two are journalled after their action, and shown with it. */
  readonly #changes: Map<number, string[]>;
  readonly #shown: Map<number, string>;
  #compactionCalls: CallEvent[] = [];

  constructor(events: readonly JournalEvent[]) {
    const paths = ({ changes }: EventOf<"files">) => changes.map(({ path }) => path);
    this.#changes = new Map(eventsOf(events, "files").map((files) => [files.action, paths(files)]));
    this.#shown = new Map(eventsOf(events, "shown").map(({ action, text }) => [action, text]));
    for (const event of events) this.#read(event);
  }

  #read(event: JournalEvent): unknown {
    switch (event.type) {
      case "start":
        return this.#add("prompt", "Task", [
          ...quoted("prose", event.system, { label: "System prompt", folded: true }),
          ...quoted("prose", event.task),
        ]);
      case "message":
        return this.#add("prompt", `The agent's ${event.role} message`, quoted("output", event.text));
      case "call":
        return event.purpose === "agent" ? this.#onStep(event) : this.#compactionCalls.push(event);
      case "malformed":
        return this.#steps[event.step - 1]?.parts.push(warning(`Malformed, so nothing was run: ${event.problem}`));
      case "action":
        return this.#onAction(event);
      case "compaction":
        return this.#onCompaction(event);
      case "trim":
        return this.#addCompaction(`History cut down with no model, after step ${this.#steps.length}`, [
          ...quoted("output", event.text, { label: "What took the history's place" }),
        ]);
      case "call_failed":
        return this.#add("event", "A call failed", [note(event.message)]);
      case "fault":
        return this.#add("event", "An attempt was given up", [note(event.message)]);
      case "doubt":
        return this.#add("event", "Set aside, until other trials show whose fault this is", [note(event.message)]);
      case "container_died":
        return this.#add("event", `The container died at action ${event.action}`, []);
      case "restart":
        return this.#add("event", "Restart", [
          warning(`The agent started again from nothing, and the steps above do not count: ${event.reason}`),
        ]);
      case "agent_log":
        return this.#add("event", "The agent's own log", [
          note(event.exit_code === null ? "It was stopped." : `It ended with exit code ${event.exit_code}.`),
          ...quoted("output", event.text, { label: "What it printed", folded: event.exit_code === 0 }),
          note("The whole log is the agent_log event of journal.jsonl."),
        ]);
      case "exit":
        return this.#compactionCalls.length > 0 && this.#onFailedCompaction();
    }
  }

  #add(kind: Section["kind"], title: string, parts: Part[], figures?: string): Section {
    const section = { kind, title, figures, parts };
    this.sections.push(section);
    return section;
  }

  #onStep(call: CallEvent): void {
    const { reasoning, text, tool_calls, cut_off } = call.reply;
    const parts = [
      ...quoted("prose", reasoning, { label: "Reasoning" }),
      ...quoted("prose", text),
      ...quoted("output", call.unreadable ?? "", { label: "The server could not read the reply" }),
      ...(cut_off ? [warning("The reply was cut off at the output limit.")] : []),
    ];
    const step = this.#add("step", `Step ${this.#steps.length + 1}`, parts, figuresOf([call]));
    this.#steps.push(step);
    for (const toolCall of tool_calls) {
      const command: Part = { kind: "command", text: commandOf(toolCall) };
      this.#awaited.set(toolCall.id, { step, command });
      parts.push(command);
    }
  }

  #onAction(action: ActionEvent): void {
    const { id, tool, tool_call, output } = action;
    const awaited = this.#awaited.get(tool_call);
    const parts = (awaited?.step ?? this.#steps.at(-1) ?? this.#add("event", `Action ${id}`, [])).parts;
    const command: Part = awaited?.command ?? { kind: "command", text: tool };
    const changed = this.#changes.get(id) ?? [];
    const shown = this.#shown.get(id);
    command.text = action.command ?? command.text;
    if (!awaited) parts.push(command);
    const results: Part[] = [
      {
        kind: "output",
        label: `Action ${id}: ${tool}${endingOf(action)}`,
        text: bothEnds(output, MAX_OUTPUT_CHARACTERS, "journal.jsonl"),
        shown,
      },
      ...(shown === undefined ? [] : [warning(partlyShown(action, shown))]),
      ...(changed.length > 0 ? [note(`Action ${id} changed ${someOf(changed, 10)}.`)] : []),
    ];
    parts.splice(parts.indexOf(command) + 1, 0, ...results);
    this.#awaited.delete(tool_call);
    this.#actions.push(action);
  }

  #onCompaction(compaction: EventOf<"compaction">): void {
    const { method, fallback, rejections, state, text, revived } = compaction;
    const how = `${method}${fallback ? " as a fallback" : ""}${state ? `, state version ${state.version}` : ""}`;
    const lines = state && method !== "handoff" ? stateLines(state).join("\n") : "";
    this.#addCompaction(`Compaction after step ${this.#steps.length}: ${how}`, [
      ...rejections.flatMap((rejection) => quoted("output", rejection, { label: "Why a reply was rejected" })),
      ...(revived.length > 0 ? [note(`Revived on newer evidence: ${revived.join(", ")}`)] : []),
      ...quoted("state", lines, { label: "The state" }),
      ...quoted("output", text, { label: "What took the history's place", folded: lines !== "" }),
      ...this.#kept(compaction),
    ]);
  }

  #kept({ method, kept, kept_actions }: EventOf<"compaction">): Part[] {
    const last = (many: number) => (many > 0 ? this.#actions.slice(-many).map(({ id }) => id) : []);
    // Version 1 did not record what `mask` kept, which was always the last two outputs.
    const ids = new Set([...last(kept), ...(kept_actions ?? last(method === "mask" ? 2 : 0))]);
    const actions = this.#actions.filter(({ id }) => ids.has(id));
    const commands = actions.map(({ id, command, tool }) => `action ${id}: ${command ?? tool}`);
    return [
      ...quoted("state", commands.join("\n"), { label: "Kept in the context, with their outputs" }),
      ...(actions.length === 0 ? [note("No earlier action was kept in the context.")] : []),
      ...(method === "mask" ? [note("Every other output was hidden. The replies and commands stayed.")] : []),
    ];
  }

  #onFailedCompaction(): void {
    const replies = this.#compactionCalls.flatMap(({ reply }) => quoted("output", reply.text, { label: "A reply" }));
    this.#addCompaction(`Compaction after step ${this.#steps.length}, not completed`, replies);
  }

  #addCompaction(title: string, parts: Part[]): void {
    const calls = this.#compactionCalls;
    const figures = calls.length > 0 ? `${counted(calls.length, "call")}, ${figuresOf(calls)}` : undefined;
    this.#add("compaction", title, parts, figures);
    this.#compactionCalls = [];
  }
}

function endingOf({ timed_out, exit_code }: ActionEvent): string {
  if (timed_out) return ", timed out";
  return exit_code === null ? "" : `, exit code ${exit_code}`;
}

function partlyShown({ id, output }: ActionEvent, shown: string): string {
  const sizes = `it was shown ${counted(shown.length, "character")}, and the output has ${count(output.length)}`;
  return `The model saw only part of action ${id}'s output: ${sizes}.`;
}

function figuresOf(calls: readonly CallEvent[]): string {
  const tokens = (side: "input" | "output") => count(sum(calls.map(({ usage }) => usage?.[side] ?? 0)));
  const cost = costOfCalls(calls);
  const used = calls.every(({ usage }) => usage)
    ? `${tokens("input")} tokens in, ${tokens("output")} out`
    : "tokens unknown";
  return cost === null ? used : `${used}, ${dollars(cost)}`;
}
