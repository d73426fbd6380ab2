import { z } from "zod";
import type { Reply, ToolCall } from "../../../src/formats/calls.ts";
import type { ToolDefinition } from "../../model/request.ts";

const MOST_CALLS = 128;

const TOOLS = {
  bash: { description: "Run a shell command.", input: z.object({ command: z.string() }) },
  submit: {
    description: "Finish. Submits every changed file, or only `paths`.",
    input: z.object({ paths: z.array(z.string()).optional() }),
  },
  hist: {
    description: "Search earlier commands and outputs for the regex `pattern`, or read an `action`'s output.",
    input: z.object({
      pattern: z.string().optional(),
      action: z.number().optional(),
      from_line: z.number().optional(),
      lines: z.number().optional(),
    }),
  },
};

export type ToolName = keyof typeof TOOLS;
export type InputOf<Name extends ToolName> = z.infer<(typeof TOOLS)[Name]["input"]>;

/** A tool call that has been checked. */
export type ToolUse = { [Name in ToolName]: { id: string; tool: Name; input: InputOf<Name> } }[ToolName];

export function define(name: ToolName): ToolDefinition {
  const { description, input } = TOOLS[name];
  const { $schema: _, ...parameters } = z.toJSONSchema(input, { io: "input" });
  return { name, description, parameters };
}

/** What a reply asks for, or why it is malformed. Nothing of a malformed reply is run. */
export function readToolUses(reply: Reply, offered: readonly ToolName[]): ToolUse[] | string {
  if (reply.cut_off) return "your reply was cut off at the output limit, so keep it shorter.";
  if (reply.tool_calls.length === 0) return "your reply called no tool.";
  if (reply.tool_calls.length > MOST_CALLS) return `a reply may make at most ${MOST_CALLS} calls.`;
  const toolUses = reply.tool_calls.map((call) => readToolUse(call, offered));
  return toolUses.find((toolUse) => typeof toolUse === "string") ?? (toolUses as ToolUse[]);
}

function readToolUse(call: ToolCall, offered: readonly ToolName[]): ToolUse | string {
  const tool = offered.find((name) => name === call.name);
  if (!tool) return `the only tools are ${offered.join(", ")}.`;
  try {
    // Models send null for what they leave out.
    const input = TOOLS[tool].input.parse(JSON.parse(call.arguments, (_, value) => value ?? undefined));
    return { id: call.id, tool, input } as ToolUse;
  } catch {
    return `the arguments of ${tool} must be JSON that matches ${JSON.stringify(define(tool).parameters)}.`;
  }
}
