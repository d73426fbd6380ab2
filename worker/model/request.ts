import type OpenAI from "openai";
import type { Feature, Purpose, Reply, Usage } from "../../src/formats/calls.ts";
import type { ModelConfig } from "../../src/formats/model.ts";

export type Message =
  | { role: "system" | "user"; text: string }
  | { role: "assistant"; reply: Reply }
  | { role: "tool"; tool_call: string; text: string };

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

/** One model call, in terms of neither API. A compaction keeps the tools, for the prompt cache, and may call none. */
export interface ModelRequest {
  purpose: Purpose;
  messages: readonly Message[];
  tools: readonly ToolDefinition[];
  /** The JSON schema that the reply must follow, where the server can enforce one. */
  schema?: { name: string; schema: Record<string, unknown> };
  /** The input that we expect, in tokens. */
  estimate: number;
  max_output_tokens: number;
}

export interface Settings extends ModelConfig {
  cache_key: string;
  unsupported: ReadonlySet<Feature>;
}

export interface Answer {
  reply: Reply;
  usage: Usage | null;
}

/** A request in one API's terms. */
export interface Prepared {
  body: object;
  send(client: OpenAI, signal: AbortSignal): Promise<Answer>;
}

/** A count that is missing or senseless is unknown, never zero. */
export function usageOf(counts: Record<keyof Usage, number | null | undefined>): Usage | null {
  const valid = (count: number | null | undefined) => (Number.isSafeInteger(count) ? Math.max(0, Number(count)) : 0);
  if (valid(counts.input) === 0 || !Number.isSafeInteger(counts.output)) return null;
  return {
    input: valid(counts.input),
    cached_input: valid(counts.cached_input),
    cache_write: valid(counts.cache_write),
    output: valid(counts.output),
    reasoning: valid(counts.reasoning),
  };
}
