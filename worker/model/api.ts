import { z } from "zod";
import { type Feature, type Purpose, Reply, type Served, type Usage } from "../../src/formats/calls.ts";
import type { ModelConfig } from "../../src/formats/model.ts";

// What the three APIs have in common: the request that our own agent makes, and what each API's file must provide.

/** A request's JSON body, or any object within one. */
export type Body = Record<string, unknown>;

export type Message =
  | { role: "system" | "user"; text: string }
  | { role: "assistant"; reply: Reply }
  | { role: "tool"; tool_call: string; text: string };

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

/** One request of our own agent, before it is written for an API. A compaction keeps the tools, for the prompt cache, and may call none. */
export interface NeutralRequest {
  purpose: Purpose;
  messages: readonly Message[];
  tools: readonly ToolDefinition[];
  /** The input that we expect, in tokens. */
  estimate: number;
  max_output_tokens: number;
}

/** What one API's file knows: how to write a request, put a stream together, and read the reply. */
export interface ModelApi {
  /** What the plan fixes in every request: the model, its effort and its temperature. */
  planned(model: ModelConfig): Body;
  /** The key that caps a reply. */
  capKey(model: ModelConfig, unsupported: ReadonlySet<Feature>): string;
  /** The rest of a request of our own agent. */
  encode(request: NeutralRequest, settings: Encoding): Body;
  assemble(): Assembler;
  /** Reads a whole reply, streamed or not. It throws where the reply has another shape. */
  decode(whole: unknown): Decoded;
}

/** The plan's model, and what the trial has learnt of its server. */
export interface Encoding extends ModelConfig {
  cache_key: string;
  unsupported: ReadonlySet<Feature>;
  /** Claude caches only what a request marks. */
  claude: boolean;
  /** Whether a compaction forbids tools outright, beyond saying so in its prompt. */
  forbid_tools: boolean;
}

/** Puts a stream's events together into the reply that the server would have sent unstreamed. */
export interface Assembler {
  /** Whether events of this name add nothing, and need not be parsed. */
  skips?(name: string): boolean;
  /** True for the stream's last event. */
  add(event: unknown): boolean;
  /** Undefined where the stream broke off. `closed` is whether the server marked its end. */
  whole(closed: boolean): unknown;
}

export interface Decoded {
  reply: Omit<Reply, "cut_off">;
  /** Why the reply ended, in the server's word; empty where it gave none. */
  finish: string;
  /** Null where the server gave no count. */
  usage: Usage | null;
  served: Served;
}

/** Checks what was read of a reply without a schema, since the journal would refuse a value of another type. */
export const ReplyAndFinish = z.object({ reply: Reply.omit({ cut_off: true }), finish: z.string() });

export const CACHE_MARK = { type: "ephemeral" } as const;

/**
 * The indexes of the messages that get a cache mark. Claude takes four at most: the system prompt and the task, which
 * outlast a compaction; the end of the last request, where the cache is read; and the end of this one.
 */
export function cachePoints({ messages, purpose }: NeutralRequest, settings: Encoding): Set<number> {
  if (!settings.claude || settings.unsupported.has("cache_control")) return new Set();
  const lastRequest = messages.findLastIndex(({ role }) => role === "assistant") - 1;
  // Nothing will follow a compaction's request, so writing its end would be paid for nothing.
  return new Set([0, 1, lastRequest, ...(purpose === "agent" ? [messages.length - 1] : [])]);
}

export function forbidsTools({ purpose }: NeutralRequest, settings: Encoding): boolean {
  return purpose === "compaction" && settings.forbid_tools;
}
