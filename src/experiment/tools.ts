import { readFileSync } from "node:fs";
import { extname } from "node:path";
import { z } from "zod";
import type { ScriptTool } from "../formats/config.ts";
import { messageOf } from "../formats/errors.ts";
import { packagePath } from "../formats/installation.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { type Path, text } from "./fields.ts";
import { readPlanText } from "./plan-files.ts";

const MOST_TOOLS = 32;
/** What every provider takes for a tool's name. */
const TOOL_NAME = /^[A-Za-z][\w-]{0,63}$/;
const BUILT_IN_TOOLS = ["bash", "submit", "hist"];
/** For a script with no `#!` line. Any other ending means bash. */
const INTERPRETERS: Record<string, string> = { ".py": "python3", ".js": "node", ".rb": "ruby", ".pl": "perl" };

const JsonType = z.enum(["string", "number", "integer", "boolean", "object", "array", "null"]);

/** The keywords that are most often miswritten. A server would refuse them only once the run has started. */
const JsonSchema: z.ZodType<Record<string, unknown>> = z.lazy(() => z.looseObject(schemaKeywords()));

function schemaKeywords() {
  return {
    type: z.union([JsonType, z.array(JsonType)], { error: `must be one of ${JsonType.options.join(", ")}` }).optional(),
    description: z.string().optional(),
    enum: z.array(z.unknown()).optional(),
    items: JsonSchema.optional(),
    properties: z.record(z.string(), JsonSchema).optional(),
    required: z.array(z.string()).optional(),
  };
}

const ToolSection = z.strictObject({
  description: text.describe("What the model is told of the tool."),
  parameters: z
    .looseObject({ ...schemaKeywords(), type: z.literal("object") })
    .optional()
    .describe("The JSON Schema of its arguments. Default: none."),
  script: text.describe("A file that runs in the container, with the arguments as JSON on its standard input."),
});

export const ToolsSection = z
  .record(z.string(), z.union([ToolSection, z.boolean()], { error: "must have a description and a script" }).nullable())
  .describe("Tools beside bash and submit. `editor: true` adds the file editor.");

const lineNumber = { type: "integer", minimum: 1, maximum: 1_000_000_000 };
const EDITOR = {
  description:
    "Work on the file at `path`. view: show `lines` numbered lines (default 200) from `from_line`. " +
    "create: write `text` as the whole file. replace: put `new` in place of `old`, which must occur exactly once.",
  parameters: {
    type: "object",
    properties: {
      command: { type: "string", enum: ["view", "create", "replace"] },
      path: { type: "string" },
      from_line: lineNumber,
      lines: lineNumber,
      text: { type: "string" },
      old: { type: "string" },
      new: { type: "string" },
    },
    required: ["command", "path"],
  },
  script: "worker/tools/editor.sh",
};

export function installedEditor(): ScriptTool {
  return withScript(EDITOR, readFileSync(packagePath(EDITOR.script), "utf8").replaceAll("\r\n", "\n"));
}

/** The experiment's tools and the arm's, with their scripts read. Undefined where there are none. */
export function resolveTools(file: ExperimentFile, arm: string): Record<string, ScriptTool> | undefined {
  const own = file.request.arms[arm]?.tools ?? {};
  const tools = Object.entries({ ...file.request.tools, ...own }).flatMap(([name, tool]) => {
    const path = Object.hasOwn(own, name) ? ["arms", arm, "tools", name] : ["tools", name];
    return tool ? [[name, resolveTool(file, path, name, tool)] as const] : [];
  });
  if (tools.length > MOST_TOOLS) throw file.refusal(["arms", arm], `is over the limit of ${MOST_TOOLS} tools`);
  return tools.length > 0 ? Object.fromEntries(tools) : undefined;
}

function resolveTool(file: ExperimentFile, path: Path, name: string, tool: z.infer<typeof ToolSection> | true) {
  if (BUILT_IN_TOOLS.includes(name)) throw file.refusal(path, "is a built-in tool, and cannot be set here");
  if (!TOOL_NAME.test(name)) {
    throw file.refusal(path, "cannot name a tool; use up to 64 of A-Z, a-z, 0-9, '_' and '-', starting with a letter");
  }
  if (tool === true) {
    if (name !== "editor")
      throw file.refusal(path, "needs a description and a script. Only editor ships with swetrial");
    return file.defaults.editor ?? installedEditor();
  }
  const { parameters = { type: "object", properties: {} } } = tool;
  const undescribed = tool.parameters?.required?.find((key) => !Object.hasOwn(parameters.properties ?? {}, key));
  if (undescribed !== undefined) {
    throw file.refusal([...path, "parameters", "required"], `names ${undescribed}, which is not among its properties`);
  }
  try {
    z.fromJSONSchema(parameters as Record<string, unknown>);
  } catch (error) {
    throw file.refusal([...path, "parameters"], `is no schema that arguments can be checked by: ${messageOf(error)}`);
  }
  const script = readPlanText(file.mention([...path, "script"], tool.script));
  if (script.trim() === "") throw file.refusal([...path, "script"], `names ${tool.script}, which is empty`);
  return withScript({ ...tool, parameters }, script);
}

function withScript(tool: Omit<ScriptTool, "interpreter">, script: string): ScriptTool {
  const named = /^#!(.*)/.exec(script)?.[1]?.trim().replace(/\s+/g, " ");
  const interpreter = named || (INTERPRETERS[extname(tool.script).toLowerCase()] ?? "bash");
  return { description: tool.description, parameters: tool.parameters, interpreter, script: `${script.trimEnd()}\n` };
}
