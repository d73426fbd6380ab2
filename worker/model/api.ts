import type { Feature, Reply, Served, Usage } from "../../src/formats/calls.ts";
import type { ModelConfig } from "../../src/formats/model.ts";
import type { ModelRequest } from "./request.ts";

export type Body = Record<string, unknown>;

/** What one API's file knows: how to write a request, put a stream together, and read the reply. */
export interface ModelApi {
  /** What the plan fixes in every request: the model, its effort and its temperature. */
  planned(model: ModelConfig): Body;
  /** The key that caps a reply. */
  capKey(model: ModelConfig, unsupported: ReadonlySet<Feature>): string;
  /** The rest of a request of our own agent. */
  encode(request: ModelRequest, settings: Settings): Body;
  assemble(): Assembler;
  /** Reads a whole reply, streamed or not. It throws where the reply has another shape. */
  decode(whole: unknown): Decoded;
}

export interface Settings extends ModelConfig {
  cache_key: string;
  unsupported: ReadonlySet<Feature>;
  /** Claude caches only what a request marks. */
  claude: boolean;
  /** Whether a compaction forbids tools outright, beyond saying so in its prompt. */
  forbid_tools: boolean;
}

/** Makes of a stream's events the reply that the server would have sent unstreamed. */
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

export const CACHE_MARK = { type: "ephemeral" } as const;

/**
 * The messages after which Claude is to cache: the system prompt and the task, which outlast a compaction, the end
 * of the last request, which is what can be read, and the end of this one. Four is the most that it takes.
 */
export function cachePoints({ messages, purpose }: ModelRequest, settings: Settings): Set<number> {
  if (!settings.claude || settings.unsupported.has("cache_control")) return new Set();
  const lastRequest = messages.findLastIndex(({ role }) => role === "assistant") - 1;
  // Nothing will follow a compaction's request, so writing its end would be paid for nothing.
  return new Set([0, 1, lastRequest, ...(purpose === "agent" ? [messages.length - 1] : [])]);
}

export function forbidsTools({ purpose }: ModelRequest, settings: Settings): boolean {
  return purpose === "compaction" && settings.forbid_tools;
}
