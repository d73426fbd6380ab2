import type { Reply } from "../../../src/formats/calls.ts";
import type { TrialConfig } from "../../../src/formats/config.ts";
import type { EventOf, JournalEvent } from "../../../src/formats/journal.ts";
import type { Message, ToolDefinition } from "../../model/request.ts";
import { prompt } from "../../prompts/prompts.ts";
import { Meter, RESERVE_A_MESSAGE } from "./meter.ts";
import { type Count, clipBytes } from "./strategies/clip.ts";
import { STRATEGIES } from "./strategies/strategies.ts";
import type { Compactor, Strategy } from "./strategies/strategy.ts";
import { COMPACTION_OUTPUT, TokenLimits } from "./token-limits.ts";
import { define, type ToolName } from "./tools.ts";

const SMALLEST_OUTPUT_CAP = 500;
const MALFORMED_BYTES = 2000;
export const KEPT_ACTIONS = 2;
/** Held back for a question's detail, such as the errors of a rejected patch. */
export const DETAIL_TOKENS = 300;

type Action = EventOf<"action">;
type Call = EventOf<"call">;

/** What the model sees. Between compactions, messages are only ever added to the end. */
export class Context {
  readonly strategy: Strategy;
  readonly compactor: Compactor | undefined;
  readonly toolNames: ToolName[];
  readonly tools: ToolDefinition[];
  readonly meter: Meter;
  readonly tokenLimits: TokenLimits;
  /** The system prompt and the task, which are always kept. */
  readonly head: readonly Message[];
  /** How many tokens, by our count, the strategy's question takes. */
  readonly #questionTokens: number;
  readonly #outputCap: number;
  messages: Message[];
  /** The last actions as text, oldest first. */
  recent: string[] = [];
  /** How the compaction that is under way has gone so far. */
  round = { replies: [] as Reply[], overflows: 0 };
  /** A server refused the context, or cut a reply off near the limit. */
  overflowed = false;
  /** Whether an action has run since the last compaction. Without one there is nothing new to compact. */
  #acted = false;

  constructor(config: TrialConfig, start: Pick<EventOf<"start">, "system" | "task" | "window">, count: Count) {
    this.strategy = STRATEGIES[config.context.strategy as "none"];
    this.compactor = this.strategy.start?.();
    this.toolNames = ["bash", "submit", ...(this.strategy.tools ?? [])];
    this.tools = this.toolNames.map(define);
    this.meter = new Meter(count, this.tools);
    this.tokenLimits = new TokenLimits(config, start.window);
    this.head = [
      { role: "system", text: start.system },
      { role: "user", text: start.task },
    ];
    this.messages = [...this.head];
    this.#outputCap = config.context.output_cap;
    const first = this.compactor?.compact({ ...this.round, room: this.summaryRoom, count });
    const question = typeof first === "object" && "prompt" in first ? first : undefined;
    const detail = question?.detail === undefined ? 0 : DETAIL_TOKENS;
    this.#questionTokens = question ? count(question.prompt + (JSON.stringify(question.schema) ?? "")) + detail : 0;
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
    if (!this.compactor || !this.#acted) return false;
    const { estimate, tokenLimits } = this;
    return this.overflowed || estimate >= tokenLimits.threshold || !tokenLimits.fits(estimate, COMPACTION_OUTPUT);
  }

  /** What a compaction adds to the context: its question and its shortest output. */
  get compactionRoom(): number {
    const question = Math.ceil(this.#questionTokens * this.meter.ratio);
    return question === 0 ? 0 : question + RESERVE_A_MESSAGE + Math.min(COMPACTION_OUTPUT, this.tokenLimits.output);
  }

  /** A summary may take half of what the task leaves, by our count. */
  get summaryRoom(): number {
    return Math.max(1, Math.floor(this.tokenLimits.room(this.base) / 2 / this.meter.ratio));
  }

  get awaitedOutputs(): number {
    const last = this.messages.at(-1);
    return last?.role === "assistant" ? last.reply.tool_calls.length : 0;
  }

  addReply(call: Call): void {
    this.#onStep(call);
    const message: Message = { role: "assistant", reply: call.reply };
    const hidden = (call.usage?.reasoning ?? 0) - this.meter.count(call.reply.reasoning);
    if (hidden > 0 && call.reply.replay) this.meter.addHidden(message, hidden);
    this.messages.push(message);
  }

  /** Only the text is sent back: servers refuse a history with broken tool calls in it. */
  addMalformed(call: Call, problem: string): void {
    this.#onStep(call);
    const text = clipBytes(call.reply.text, MALFORMED_BYTES).trim() || "...";
    this.messages.push(
      { role: "assistant", reply: { text, reasoning: "", tool_calls: [], cut_off: false } },
      { role: "user", text: prompt("malformed", { problem }) },
    );
  }

  /** A reply that ran into the limit is no fault of the model's. It is dropped, and the context compacted. */
  discardsCutOff(call: Call): boolean {
    const total = call.usage ? call.usage.input + call.usage.output : call.estimate + this.tokenLimits.output;
    if (!call.reply.cut_off || !this.compactor || !this.#acted || total < this.tokenLimits.threshold) return false;
    this.#onStep(call);
    this.overflowed = true;
    return true;
  }

  /** A step's outputs enter together, under a cap that is halved until the next compaction fits. */
  addOutputs(actions: readonly Action[]): void {
    const { reply } = this.messages.at(-1) as Extract<Message, { role: "assistant" }>;
    let cap = this.#outputCap;
    let outputs = actions.map((action) => this.#show(action, cap));
    while (cap > SMALLEST_OUTPUT_CAP && !this.#leavesRoom(outputs)) {
      cap = Math.max(SMALLEST_OUTPUT_CAP, Math.floor(cap / 2));
      outputs = actions.map((action) => this.#show(action, cap));
    }
    this.messages.push(...outputs);
    const told = outputs.map(({ text }, index) => `${tell(reply.tool_calls[index])}\n${text}`);
    this.recent = [...this.recent, ...told].slice(-KEPT_ACTIONS);
    this.#acted = true;
  }

  observe(event: JournalEvent): void {
    this.compactor?.observe?.(event);
    if (event.type === "call") this.round.replies.push(event.reply);
    if (event.type === "call_failed" && event.size) this.#onOverflow(event.size);
    if (event.type === "trim") this.#replace(this.summarised(event.text, 0));
    if (event.type === "compaction") {
      const kept = this.strategy.keep?.(this.messages.slice(this.head.length)) ?? [];
      this.#replace([...this.summarised(event.text, event.kept), ...kept]);
    }
  }

  /** The context that a summary and the last `kept` actions would make. */
  summarised(text: string, kept: number): Message[] {
    const work = kept > 0 ? [prompt("recent", { work: this.recent.slice(-kept).join("\n\n") })] : [];
    const summary = [text, ...work].join("\n\n");
    return text === "" ? [...this.head] : [...this.head, { role: "user", text: prompt("summary", { summary }) }];
  }

  #replace(messages: Message[]): void {
    this.messages = messages;
    this.meter.forgetAllBut(this.head);
    this.tokenLimits.onCompaction();
    this.round = { replies: [], overflows: 0 };
    this.overflowed = false;
    this.#acted = false;
  }

  #onStep({ usage }: Call): void {
    if (usage) this.meter.learn(this.messages, usage.input);
    this.tokenLimits.onStep();
    this.overflowed = false;
  }

  #onOverflow(refused: NonNullable<EventOf<"call_failed">["size"]>): void {
    const compacting = this.full;
    if (this.tokenLimits.onOverflow(refused, this.base) === "output") return;
    if (compacting) this.round.overflows++;
    this.overflowed = true;
  }

  #show(action: Action, cap: number): Extract<Message, { role: "tool" }> {
    const output = this.strategy.show?.(action, cap) ?? clipBytes(action.output, cap);
    const failed = action.exit_code ? `[exit code ${action.exit_code}]` : "";
    const status = action.timed_out ? "[timed out, and was killed]" : failed;
    const text = [output.trimEnd(), status].filter(Boolean).join("\n") || "[no output]";
    return { role: "tool", tool_call: action.tool_call, text };
  }

  /** Stops counting as soon as the answer is no. */
  #leavesRoom(outputs: readonly Message[]): boolean {
    let room = this.tokenLimits.room(this.estimate) - Math.max(this.compactionRoom, COMPACTION_OUTPUT);
    return outputs.every((output) => {
      room -= this.meter.size(output) * this.meter.ratio + RESERVE_A_MESSAGE;
      return room >= 0;
    });
  }
}

export function tell(call: Reply["tool_calls"][number] | undefined): string {
  return `> ${call?.name} ${call?.arguments}`;
}
