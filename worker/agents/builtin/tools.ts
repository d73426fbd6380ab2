import { z } from "zod";
import type { Reply, ToolCall } from "../../../src/formats/calls.ts";
import type { ScriptTool } from "../../../src/formats/config.ts";
import { byCodePoint } from "../../../src/formats/hash.ts";
import type { ToolDefinition } from "../../model/api.ts";
import { toolCommand } from "../../trial/tool-command.ts";
import { withinTime } from "./pattern-time.ts";

const MOST_CALLS = 128;

const BUILT_IN = {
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

export type HistInput = z.infer<typeof BUILT_IN.hist.input>;

/** What a call asks for. Both `bash` and the experiment's own tools come down to a command in the container. */
type Intent =
  | { kind: "command"; tool: string; command: string }
  | { kind: "hist"; input: HistInput }
  | { kind: "submit"; paths: string[] | undefined };

/** A tool call that has been checked. */
export type ToolUse = Intent & { id: string };

interface Tool {
  definition: ToolDefinition;
  /** Throws for arguments that do not match the definition. */
  read(json: string): Intent;
}

/** The tools that one trial offers. */
export class Toolbox {
  readonly definitions: readonly ToolDefinition[];
  readonly #tools: Tool[];

  constructor(ofStrategy: readonly "hist"[], own: Record<string, ScriptTool>) {
    // A hash ignores the order of keys, so the requests must too.
    const sorted = Object.entries(own).sort(([a], [b]) => byCodePoint(a, b));
    this.#tools = [
      builtIn("bash", BUILT_IN.bash, ({ command }) => ({ kind: "command", tool: "bash", command })),
      builtIn("submit", BUILT_IN.submit, ({ paths }) => ({ kind: "submit", paths: paths?.length ? paths : undefined })),
      ...(ofStrategy.includes("hist") ? [builtIn("hist", BUILT_IN.hist, (input) => ({ kind: "hist", input }))] : []),
      ...sorted.map(([name, tool]) => fromScript(name, tool)),
    ];
    this.definitions = this.#tools.map(({ definition }) => definition);
  }

  /** What a reply asks for, or why it is malformed. Nothing of a malformed reply is run. */
  read(reply: Reply): ToolUse[] | string {
    if (reply.cut_off) return "your reply was cut off at the output limit, so keep it shorter.";
    if (reply.tool_calls.length === 0) return "your reply called no tool.";
    if (reply.tool_calls.length > MOST_CALLS) return `a reply may make at most ${MOST_CALLS} calls.`;
    const toolUses = reply.tool_calls.map((call) => this.#readCall(call));
    return toolUses.find((toolUse) => typeof toolUse === "string") ?? (toolUses as ToolUse[]);
  }

  #readCall(call: ToolCall): ToolUse | string {
    const tool = this.#tools.find(({ definition }) => definition.name === call.name);
    if (!tool) return `the only tools are ${this.definitions.map(({ name }) => name).join(", ")}.`;
    try {
      return { ...tool.read(call.arguments), id: call.id };
    } catch {
      return `the arguments of ${call.name} must be JSON that matches ${JSON.stringify(tool.definition.parameters)}.`;
    }
  }
}

function builtIn<Input>(
  name: string,
  { description, input }: { description: string; input: z.ZodType<Input> },
  toIntent: (input: Input) => Intent,
): Tool {
  const { $schema: _, ...parameters } = z.toJSONSchema(input, { io: "input" });
  return { definition: { name, description, parameters }, read: (json) => toIntent(input.parse(withoutNulls(json))) };
}

function fromScript(name: string, { description, parameters }: ScriptTool): Tool {
  const schema = z.fromJSONSchema(parameters);
  function read(json: string): Intent {
    const written = JSON.parse(json);
    const input = schema.safeParse(written).success ? written : withoutNulls(json);
    schema.parse(input);
    return { kind: "command", tool: name, command: toolCommand(name, input) };
  }
  const hasPattern = JSON.stringify(parameters).includes('"pattern');
  const readInTime = (json: string) => withinTime(() => read(json));
  return { definition: { name, description, parameters }, read: hasPattern ? readInTime : read };
}

/** Models send null for what they leave out. */
function withoutNulls(json: string): unknown {
  return JSON.parse(json, (_, value) => value ?? undefined);
}
