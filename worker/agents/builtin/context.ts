import type { EventOf, JournalEvent } from "../../../src/formats/journal.ts";
import type { ToolDefinition } from "../../model/api.ts";
import { Compactor } from "./compactor.ts";
import type { Kit } from "./kit.ts";
import { Meter, RESERVE_A_MESSAGE } from "./meter.ts";
import {
  type ContextMessage,
  describeCall,
  messagesOf,
  NO_OUTPUT,
  type OutputMessage,
  type ReplyMessage,
  stepsOf,
} from "./steps.ts";
import { clipBytes } from "./strategies/clip.ts";
import { compacts } from "./strategies/strategies.ts";
import type { Summary } from "./strategies/strategy.ts";
import { COMPACTION_OUTPUT, TokenLimits } from "./token-limits.ts";

const SMALLEST_OUTPUT_CAP = 500;
const MALFORMED_BYTES = 2000;
const RECENT_ACTIONS = 2;
/**
 * Held back for a question's detail, such as the errors of a rejected update or a state to rebuild. Do not change it: it
 * decides how far outputs are clipped, and replay.ts works out from it what the model saw in an older journal.
 */
const DETAIL_TOKENS = 1057;

/** What the model sees. Between compactions, messages are only ever added to the end. */
export class Context {
  readonly kit: Kit;
  readonly compacts: boolean;
  readonly compactor: Compactor;
  readonly tools: readonly ToolDefinition[];
  readonly meter: Meter;
  readonly tokenLimits: TokenLimits;
  /** The system prompt and the task, which are always kept. */
  readonly head: readonly ContextMessage[];
  /** How many tokens, by our count, the strategy's question takes. */
  readonly #questionTokens: number;
  messages: ContextMessage[];
  /** The last actions as text, oldest first. */
  recent: string[] = [];
  /** A server refused the context, or cut a reply off near the limit. */
  overflowed = false;
  /** Whether an action has run since the last compaction. Without one there is nothing new to compact. */
  #acted = false;

  constructor(kit: Kit, start: Pick<EventOf<"start">, "system" | "task" | "window">) {
    const { config, strategy, helpers, toolbox } = kit;
    this.kit = kit;
    this.compacts = compacts(strategy);
    this.compactor = new Compactor(strategy, helpers, start.task);
    this.tools = toolbox.definitions;
    this.meter = new Meter(helpers.count, this.tools);
    this.tokenLimits = new TokenLimits(config, start.window);
    this.head = [
      { role: "system", text: start.system },
      { role: "user", text: start.task },
    ];
    this.messages = [...this.head];
    const question = this.compactor.rehearse(this.summaryRoom);
    const detail = question?.detail === undefined ? 0 : DETAIL_TOKENS;
    this.#questionTokens = question ? helpers.count(question.ask) + detail : 0;
  }

  get estimate(): number {
    return this.meter.estimate(this.messages);
  }

  /** The input of a request with no history. */
  get base(): number {
    return this.meter.estimate(this.head);
  }

  /** Whether to compact before the next step. */
  get full(): boolean {
    if (!this.compacts || !this.#acted) return false;
    const { estimate, tokenLimits } = this;
    return this.overflowed || estimate >= tokenLimits.threshold || !tokenLimits.fits(estimate, COMPACTION_OUTPUT);
  }

  /** The tokens that a compaction needs beside the context: its question, and its shortest reply. */
  get compactionRoom(): number {
    const question = Math.ceil(this.#questionTokens * this.meter.ratio);
    return question === 0 ? 0 : question + RESERVE_A_MESSAGE + Math.min(COMPACTION_OUTPUT, this.tokenLimits.output);
  }

  /** A summary may take half of the room beside the task. A strategy gets this as JSON, so it is never infinite. */
  get summaryRoom(): number {
    const half = Math.floor(this.tokenLimits.room(this.base) / 2 / this.meter.ratio);
    return Math.min(Math.max(1, half), Number.MAX_SAFE_INTEGER);
  }

  /** How many outputs the last reply is waiting for. */
  get awaitedOutputs(): number {
    const last = this.messages.at(-1);
    return last?.role === "assistant" ? last.reply.tool_calls.length : 0;
  }

  addReply(step: number, call: EventOf<"call">): void {
    this.#onStep(call);
    const message: ReplyMessage = { role: "assistant", reply: call.reply, step };
    const hidden = (call.usage?.reasoning ?? 0) - this.meter.count(call.reply.reasoning);
    if (hidden > 0 && call.reply.replay) this.meter.addHidden(message, hidden);
    this.messages.push(message);
  }

  /** Only the text is sent back: servers refuse a history with broken tool calls in it. */
  addMalformed(step: number, call: EventOf<"call">, problem: string): void {
    this.#onStep(call);
    const text = clipBytes(call.reply.text, MALFORMED_BYTES).trim() || "...";
    this.messages.push(
      { role: "assistant", reply: { text, reasoning: "", tool_calls: [], cut_off: false }, step },
      { role: "user", text: this.kit.helpers.prompt("malformed", { problem }) },
    );
  }

  /** Whether a reply was cut off because the context is full, which is no fault of the model's. */
  ranIntoLimit(call: EventOf<"call">): boolean {
    const total = call.usage ? call.usage.input + call.usage.output : call.estimate + this.tokenLimits.output;
    return call.reply.cut_off && this.compacts && this.#acted && total >= this.tokenLimits.threshold;
  }

  /** Leaves a reply out, and has the context compacted. */
  discard(call: EventOf<"call">): void {
    this.#onStep(call);
    this.overflowed = true;
  }

  /** Adds all of a step's outputs. Their cap is halved until they leave room for the next compaction. */
  addOutputs(actions: readonly EventOf<"action">[]): OutputMessage[] {
    const { reply } = this.messages.at(-1) as ReplyMessage;
    let cap = this.kit.config.context.output_cap;
    let outputs = actions.map((action) => this.#show(action, cap));
    while (cap > SMALLEST_OUTPUT_CAP && !this.#leavesRoom(outputs)) {
      cap = Math.max(SMALLEST_OUTPUT_CAP, Math.floor(cap / 2));
      outputs = actions.map((action) => this.#show(action, cap));
    }
    this.messages.push(...outputs);
    const described = outputs.map(({ text }, index) => `${describeCall(reply.tool_calls[index])}\n${text}`);
    this.recent = [...this.recent, ...described].slice(-RECENT_ACTIONS);
    this.#acted = true;
    return outputs;
  }

  /** Takes in any event of the journal, except a step's reply. */
  observe(event: JournalEvent): void {
    this.compactor.observe(event);
    if (event.type === "call_failed" && event.size) this.#onOverflow(event.size);
    if (event.type === "trim") this.#replace(this.summarised(event.text, 0));
    if (event.type === "compaction") {
      const summary = { summary: event.text, memory: event.memory ?? event.state };
      this.#replace(this.withKeptSteps(summary) ?? this.summarised(event.text, event.kept));
    }
  }

  /** The context that a summary and the last `repeated` actions would make. */
  summarised(text: string, repeated: number): ContextMessage[] {
    const { prompt } = this.kit.helpers;
    const work = repeated > 0 ? [prompt("recent", { work: this.recent.slice(-repeated).join("\n\n") })] : [];
    const summary = [text, ...work].join("\n\n");
    return text === "" ? [...this.head] : [...this.head, { role: "user", text: prompt("summary", { summary }) }];
  }

  /** The context that a summary would make, under a strategy that keeps steps. */
  withKeptSteps(summary: Summary): ContextMessage[] | undefined {
    const { messages } = this;
    const kept = this.compactor.keep(stepsOf(messages), summary, this.summaryRoom);
    if (!kept) return undefined;
    const firstStep = messages.findIndex(({ role }) => role === "assistant");
    const opening = summary.summary === "" ? messages.slice(0, firstStep) : this.summarised(summary.summary, 0);
    return [...opening, ...messagesOf(kept, messages)];
  }

  #replace(messages: ContextMessage[]): void {
    this.messages = messages;
    this.meter.forgetAllBut(this.head);
    this.tokenLimits.onCompaction();
    this.compactor.endRound();
    this.overflowed = false;
    this.#acted = false;
  }

  #onStep({ usage }: EventOf<"call">): void {
    if (usage) this.meter.learn(this.messages, usage.input);
    this.tokenLimits.onStep();
    this.overflowed = false;
  }

  #onOverflow(refused: NonNullable<EventOf<"call_failed">["size"]>): void {
    const compacting = this.full;
    if (this.tokenLimits.onOverflow(refused, this.base) === "output") return;
    if (compacting) this.compactor.overflows++;
    this.overflowed = true;
  }

  #show(action: EventOf<"action">, cap: number): OutputMessage {
    const failed = action.exit_code ? `[exit code ${action.exit_code}]` : "";
    const status = action.timed_out ? "[timed out, and was killed]" : failed;
    const text = [this.compactor.show(action, cap).trimEnd(), status].filter(Boolean).join("\n") || NO_OUTPUT;
    return { role: "tool", tool_call: action.tool_call, text, action: action.id };
  }

  /** Whether a compaction still fits after these outputs. Counting is slow, so it stops at the first that is too much. */
  #leavesRoom(outputs: readonly OutputMessage[]): boolean {
    let room = this.tokenLimits.room(this.estimate) - Math.max(this.compactionRoom, COMPACTION_OUTPUT);
    return outputs.every((output) => {
      room -= this.meter.size(output) * this.meter.ratio + RESERVE_A_MESSAGE;
      return room >= 0;
    });
  }
}
