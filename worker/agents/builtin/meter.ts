import type { Message, ToolDefinition } from "../../model/api.ts";
import type { Count } from "./strategies/clip.ts";

// An estimate adds these reserves, for the markup that a server puts around a request and around each message.
const RESERVE = 200;
export const RESERVE_A_MESSAGE = 50;
/** Until the server has counted a request, its tokenizer may differ from ours by this much. */
const RESERVE_WITH_NO_COUNT = 1.05;
/** Text is counted in slices, since the tokenizer takes quadratic time on a long run of one character. */
const SLICE = 2000;

/** The tokenizer is slow to load, and nothing depends on an exact count where there is no limit to keep. */
export async function counterFor(strategy: string): Promise<Count> {
  if (strategy === "none") return (text) => Math.ceil(Buffer.byteLength(text) / 4);
  const { countTokens } = await import("gpt-tokenizer/encoding/o200k_base");
  const asPlainText = { disallowedSpecial: new Set<string>() };
  return (text) => {
    let tokens = 0;
    for (let at = 0; at < text.length; at += SLICE) tokens += countTokens(text.slice(at, at + SLICE), asPlainText);
    return tokens;
  };
}

/** Estimates a request's input: the server's last count, and our own count of the rest at the ratio seen so far. */
export class Meter {
  readonly count: Count;
  readonly #tools: number;
  readonly #sizes = new WeakMap<Message, number>();
  /** The server's count of the context up to and including a message. */
  readonly #counted = new Map<Message, number>();
  readonly #seen = { server: 0, ours: 0 };

  constructor(count: Count, tools: readonly ToolDefinition[]) {
    this.count = count;
    this.#tools = count(JSON.stringify(tools));
  }

  /** The server's tokens to one of ours. It is never taken to be below 1. */
  get ratio(): number {
    return Math.max(1, this.#seen.server / this.#seen.ours || 1);
  }

  estimate(messages: readonly Message[]): number {
    const { counted, ours, added } = this.#split(messages);
    const rest = ours * this.ratio * (counted === 0 ? RESERVE_WITH_NO_COUNT : 1);
    return Math.ceil(counted + rest + RESERVE + RESERVE_A_MESSAGE * added);
  }

  /** Takes in the server's count of a request. */
  learn(messages: readonly Message[], tokens: number): void {
    const { counted, ours } = this.#split(messages);
    this.#seen.server += tokens - counted;
    this.#seen.ours += ours;
    this.#counted.set(messages.at(-1) as Message, tokens);
  }

  /** The server's count covers all the messages before its own, so it is void once those are replaced. */
  forgetAllBut(messages: readonly Message[]): void {
    for (const message of this.#counted.keys()) if (!messages.includes(message)) this.#counted.delete(message);
  }

  /** Encrypted reasoning has a size that only the server knows. */
  addHidden(message: Message, tokens: number): void {
    this.#sizes.set(message, this.size(message) + tokens);
  }

  /** By our own count. */
  size(message: Message): number {
    const size = this.#sizes.get(message) ?? this.count(textOf(message));
    this.#sizes.set(message, size);
    return size;
  }

  #split(messages: readonly Message[]) {
    const last = messages.findLastIndex((message) => this.#counted.has(message));
    const added = messages.slice(last + 1);
    const ours = added.reduce((sum, message) => sum + this.size(message), last < 0 ? this.#tools : 0);
    return { counted: this.#counted.get(messages[last] as Message) ?? 0, ours, added: added.length };
  }
}

function textOf(message: Message): string {
  if (message.role !== "assistant") return message.text;
  const { reasoning, text, tool_calls } = message.reply;
  return reasoning + text + tool_calls.map((call) => call.name + call.arguments).join("");
}
