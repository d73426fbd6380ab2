import type { Purpose, Reply } from "../../src/formats/calls.ts";

export type Message =
  | { role: "system" | "user"; text: string }
  | { role: "assistant"; reply: Reply }
  | { role: "tool"; tool_call: string; text: string };

export interface ToolDefinition {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

/** One model call, in terms of no API. A compaction keeps the tools, for the prompt cache, and may call none. */
export interface ModelRequest {
  purpose: Purpose;
  messages: readonly Message[];
  tools: readonly ToolDefinition[];
  /** The input that we expect, in tokens. */
  estimate: number;
  max_output_tokens: number;
}
