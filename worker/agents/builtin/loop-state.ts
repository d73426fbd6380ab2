import { isDeepStrictEqual } from "node:util";
import type { EventOf, ExitReason, JournalEvent } from "../../../src/formats/journal.ts";
import { costOrGuess } from "../../../src/formats/spend.ts";
import type { Context } from "./context.ts";
import type { ToolUse } from "./tools.ts";

/** An event that tells readers what the model saw. The loop itself does not need it back. */
type Note = Omit<EventOf<"shown">, "at"> | Omit<EventOf<"malformed">, "at">;

/** Where a trial stands. It is made from the journal alone, so a resumed trial goes on as an undisturbed one would. */
export class LoopState {
  readonly context: Context;
  readonly actions: EventOf<"action">[] = [];
  /** The last reply's tool calls that have not run yet. */
  toolUses: ToolUse[] = [];
  /** The notes that the journal does not have yet. */
  #notes: Note[] = [];
  #eventsRead = 0;
  #steps = 0;
  #cost = 0;
  #ms = 0;
  #malformedInARow = 0;
  #refused = false;

  constructor(context: Context) {
    this.context = context;
  }

  /** Takes in the events that are new since the last time. */
  read(events: readonly JournalEvent[]): void {
    for (const event of events.slice(this.#eventsRead)) this.observe(event);
    this.#eventsRead = events.length;
  }

  observe(event: JournalEvent): void {
    if (event.type === "call") this.#onCall(event);
    else if (event.type === "call_failed" && event.refused) this.#refused = true;
    else if (event.type === "action") this.#onAction(event);
    else if (event.type === "shown" || event.type === "malformed") this.#onNote(event);
    else this.context.observe(event);
  }

  takeNotes(): Note[] {
    return this.#notes.splice(0);
  }

  /** Why the trial ends now, if it does. A reply that is paid for is carried out, whatever the steps and the cost. */
  ending(): ExitReason | undefined {
    const { limits } = this.context.kit.config;
    if (this.toolUses[0]?.kind === "submit") return "submitted";
    if (this.#refused) return "refused";
    if (this.#ms >= limits.trial_minutes * 60_000) return "time_limit";
    if (this.toolUses.length > 0) return undefined;
    if (this.#malformedInARow >= limits.format_errors) return "format_errors";
    if (this.#steps >= limits.steps) return "step_limit";
    return this.#cost >= (limits.cost_per_task ?? Infinity) ? "cost_limit" : undefined;
  }

  #onCall(call: EventOf<"call">): void {
    this.#ms += call.ms;
    this.#cost += costOrGuess(call, this.context.kit.config.model.prices);
    if (call.purpose === "compaction") this.context.observe(call);
    else this.#onReply(++this.#steps, call);
  }

  #onReply(step: number, call: EventOf<"call">): void {
    const { context } = this;
    const usesOrProblem =
      call.unreadable !== undefined ? "your tool call could not be parsed." : context.kit.toolbox.read(call.reply);
    if (typeof usesOrProblem !== "string") {
      this.toolUses = usesOrProblem;
      this.#malformedInARow = 0;
      context.addReply(step, call);
    } else if (context.ranIntoLimit(call)) {
      context.discard(call);
    } else {
      this.#malformedInARow++;
      context.addMalformed(step, call, usesOrProblem);
      this.#notes.push({ type: "malformed", step, problem: usesOrProblem });
    }
  }

  #onAction(action: EventOf<"action">): void {
    const { context } = this;
    this.#ms += action.ms;
    this.actions.push(action);
    this.toolUses.shift();
    context.observe(action);
    if (this.toolUses.length > 0) return;
    const actions = this.actions.slice(-context.awaitedOutputs);
    const { strategy, config } = context.kit;
    // Readers of a journal never run a strategy's file, so what its `show` made is always written down.
    const shownByFile = strategy.show && config.context.source !== undefined;
    for (const [index, { action, text }] of context.addOutputs(actions).entries()) {
      const whole = text.includes(actions[index]?.output.trimEnd() ?? "");
      if (shownByFile || !whole) this.#notes.push({ type: "shown", action, text });
    }
  }

  #onNote({ at: _, ...stored }: EventOf<Note["type"]>): void {
    this.#notes = this.#notes.filter((note) => !isDeepStrictEqual(note, stored));
  }
}
