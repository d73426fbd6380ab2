import type { TrialConfig } from "../../../src/formats/config.ts";
import type { EventOf, ExitReason, JournalEvent } from "../../../src/formats/journal.ts";
import { costOf } from "../../../src/formats/spend.ts";
import type { Context } from "./context.ts";
import { readToolUses, type ToolUse } from "./tools.ts";

/** Where a trial stands. It is made from the journal alone, so a resumed trial goes on as an undisturbed one would. */
export class LoopState {
  readonly context: Context;
  readonly actions: EventOf<"action">[] = [];
  /** The last reply's tool calls that have not run yet. */
  toolUses: ToolUse[] = [];
  readonly #config: TrialConfig;
  #read = 0;
  #steps = 0;
  #cost = 0;
  #ms = 0;
  #malformed = 0;

  constructor(config: TrialConfig, context: Context) {
    this.#config = config;
    this.context = context;
  }

  /** Takes in the events that are new since the last time. */
  read(events: readonly JournalEvent[]): void {
    for (const event of events.slice(this.#read)) {
      if (event.type === "call") this.#onCall(event);
      else if (event.type === "action") this.#onAction(event);
      else this.context.observe(event);
    }
    this.#read = events.length;
  }

  /** A reply that has been paid for is carried out, whatever the steps and the cost. */
  ending(): ExitReason | undefined {
    const { limits } = this.#config;
    if (this.toolUses[0]?.tool === "submit") return "submitted";
    if (this.#ms >= limits.trial_minutes * 60_000) return "time_limit";
    if (this.toolUses.length > 0) return undefined;
    if (this.#malformed >= limits.format_errors) return "format_errors";
    if (this.#steps >= limits.steps) return "step_limit";
    return this.#cost >= (limits.cost_per_task ?? Infinity) ? "cost_limit" : undefined;
  }

  #onCall(call: EventOf<"call">): void {
    this.#ms += call.ms;
    this.#cost += call.cost ?? this.#guessCost(call);
    if (call.purpose === "compaction") {
      this.context.observe(call);
      return;
    }
    this.#steps++;
    const toolUses = readToolUses(call.reply, this.context.toolNames);
    if (typeof toolUses !== "string") {
      this.toolUses = toolUses;
      this.#malformed = 0;
      this.context.addReply(call);
    } else if (!this.context.discardsCutOff(call)) {
      this.#malformed++;
      this.context.addMalformed(call, toolUses);
    }
  }

  #onAction(action: EventOf<"action">): void {
    this.#ms += action.ms;
    this.actions.push(action);
    this.toolUses.shift();
    this.context.observe(action);
    const calls = this.context.awaitedOutputs;
    if (this.toolUses.length === 0) this.context.addOutputs(this.actions.slice(-calls));
  }

  /** The limit on cost must hold on a server that reports no usage too. */
  #guessCost({ estimate, reply }: EventOf<"call">): number {
    const { prices } = this.#config.model;
    const output = Math.ceil(JSON.stringify(reply).length / 4);
    return prices ? costOf({ input: estimate, cached_input: 0, cache_write: 0, output, reasoning: 0 }, prices) : 0;
  }
}
