import { z } from "zod";
import type { ContextConfig } from "../formats/context.ts";
import type { Arm } from "../formats/plan.ts";
import { builtInPrompts, placeholdersOf } from "../formats/prompts.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { type Path, text } from "./fields.ts";
import { nearest } from "./nearest.ts";
import { lineAt, readPlanText } from "./plan-files.ts";

const OF_EVERY_ARM = ["system", "task", "malformed"];
const OF_COMPACTION = ["summary", "recent"];
const OF_STRATEGY: Record<string, string[]> = {
  none: [],
  mask: OF_COMPACTION,
  handoff: [...OF_COMPACTION, "handoff"],
  structured: [...OF_COMPACTION, "handoff", "structured", "patch", "patch-situation", "rebuild-situation", "retry"],
};
/** Without these the model would never see the task, or its own notes. */
const NEEDED_PLACEHOLDER = new Map(Object.entries({ task: "problem", summary: "summary", recent: "work" }));

const promptFile = text.nullish();
export const PromptsSection = z
  .object({
    system: promptFile.describe("A file in place of the system prompt. It may hold {{seconds}}."),
    task: promptFile.describe("A file in place of the task's message. It must hold {{problem}}."),
  })
  .catchall(promptFile)
  .describe("Files in place of the built-in prompts, and those that a strategy of your own fills in.");

/** The prompts that the arm uses under any of `contexts`, with their files read. Undefined where there are none. */
export function resolvePrompts(file: ExperimentFile, arm: string, contexts: ContextConfig[]) {
  const own = file.request.arms[arm]?.prompts ?? {};
  const prompts = Object.entries({ ...file.request.prompts, ...own }).flatMap(([name, named]) => {
    const users = contexts.filter((context) => uses(context, name));
    if (!named || users.length === 0) return [];
    const path = Object.hasOwn(own, name) ? ["arms", arm, "prompts", name] : ["prompts", name];
    return [[name, readPrompt(file, path, named, users)] as const];
  });
  return prompts.length > 0 ? Object.fromEntries(prompts) : undefined;
}

/** A prompt that nothing sends is a mistake, and would make two arms look different that are not. */
export function refuseUnusedPrompts(file: ExperimentFile, arms: readonly Arm[]): void {
  const check = (path: Path, prompts: z.infer<typeof PromptsSection> | null | undefined, users: readonly Arm[]) => {
    const contexts = users.flatMap(({ config, on_overflow }) =>
      config.agent ? [] : [config.context, on_overflow ?? []].flat(),
    );
    for (const [name, named] of Object.entries(prompts ?? {})) {
      if (!named || contexts.some((context) => uses(context, name))) continue;
      const known = [...builtInPrompts().keys()].filter((other) => contexts.some((context) => uses(context, other)));
      const near = nearest(name, known);
      const fix = near
        ? `The nearest is ${near}`
        : `Name it in quotes in a strategy's file, or use one of ${known.join(", ")}`;
      throw file.refusal([...path, name], `would never be sent. ${known.length > 0 ? fix : "Remove it"}`);
    }
  };
  check(["prompts"], file.request.prompts, arms);
  for (const [name, arm] of Object.entries(file.request.arms)) {
    const family = [...file.matrices.values()].find((names) => names.includes(name)) ?? [name];
    const users = arms.filter((other) => family.includes(other.name));
    check(["arms", name, "prompts"], arm?.prompts, users);
  }
}

/** A strategy's file is not run here, so it counts as using whatever it names in quotes. */
function uses({ strategy, source }: ContextConfig, name: string): boolean {
  if (source === undefined) return [...OF_EVERY_ARM, ...(OF_STRATEGY[strategy] ?? [])].includes(name);
  return filledByLoop(name) || ['"', "'", "`"].some((quote) => source.includes(quote + name + quote));
}

function filledByLoop(name: string): boolean {
  return [...OF_EVERY_ARM, ...OF_COMPACTION].includes(name);
}

function readPrompt(file: ExperimentFile, path: Path, named: string, users: ContextConfig[]): string {
  const name = String(path.at(-1));
  const template = readPlanText(file.mention(path, named));
  if (template.trim() === "") throw file.refusal(path, `names ${named}, which is empty`);
  const placeholders = placeholdersOf(template);
  const builtIn = [...new Set(placeholdersOf(builtInPrompts().get(name) ?? "").map((known) => known.name))];
  for (const { strategy, source } of users) {
    const byFile = source !== undefined && !filledByLoop(name);
    const known = new Set(byFile ? source.match(/\w+/g) : builtIn);
    const unknown = placeholders.find((placeholder) => !known.has(placeholder.name));
    if (!unknown) continue;
    const offered = builtIn.map((key) => `{{${key}}}`).join(", ") || "none";
    throw file.refusal(
      path,
      `has the unknown placeholder {{${unknown.name.slice(0, 60)}}} at ${named}:${lineAt(template, unknown.offset)}. ` +
        `${byFile ? `${strategy} gives no such value` : `This prompt has ${offered}`}; for plain braces write \\{{`,
    );
  }
  const needed = NEEDED_PLACEHOLDER.get(name);
  if (needed && !placeholders.some((placeholder) => placeholder.name === needed)) {
    throw file.refusal(path, `names ${named}, which lacks {{${needed}}}. Put it where the ${needed} should go`);
  }
  return template.trim();
}
