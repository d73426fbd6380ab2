import { z } from "zod";
import { NAME_RULE } from "../formats/names.ts";
import type { Path } from "./fields.ts";
import { nearest } from "./nearest.ts";
import { ExperimentRequest } from "./schema.ts";

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: "text (put it in quotes)",
  number: "a plain number, such as 16000 or 0.5",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "keys with values",
  record: "keys with values",
};

/** Keys that people bring from other tools, with what to write here. */
const ADVICE: [RegExp, string][] = [
  [/^\d+$/, "Write numbers with no comma"],
  [/api_?key|base_?url|api_?base/, "Keys and addresses come from the environment, such as OPENAI_BASE_URL"],
  [/think|^reasoning$/, "Set model.reasoning_effort, or put the provider's own setting in model.extra_body"],
  [/^max_(completion_|new_)?tokens$/, "The cap on a reply is model.max_output_tokens"],
  [/^(top_[pk]|min_p|\w+_penalty|verbosity|service_tier)$/, "A provider's own settings go in model.extra_body"],
  [
    /^(system_)?prompt$|^system$/,
    "A file with a system prompt goes in prompts.system, and text to add in instructions",
  ],
];

/** The key that is most to blame for a failed validation, and what is wrong with it. */
export function explain(issues: readonly Issue[]): [Path, string] {
  // A misspelt key also makes the right one missing, and is the better clue.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? (issues[0] as Issue);
  const { path, input } = issue;
  if (issue.code === "unrecognized_keys") {
    const key = issue.keys[0] as string;
    return [[...path, key], `is not a known key. ${hintFor(key.toLowerCase(), path)}`];
  }
  if (issue.code === "invalid_key") return [path, NAME_RULE];
  if (input === undefined) return [path, "is missing"];
  const given = input !== null && typeof input === "object" ? "" : `, not ${JSON.stringify(input).slice(0, 60)}`;
  if (issue.code === "invalid_value") return [path, `must be one of ${issue.values.join(", ")}${given}`];
  if (issue.code === "invalid_type") return [path, `must be ${KINDS[issue.expected] ?? issue.expected}${given}`];
  if (issue.code !== "invalid_union") return [path, `is not valid: ${issue.message}`];
  // A mapping was meant as the one alternative that is a mapping, and that alternative's error says more.
  const meant = !Array.isArray(input) && issue.errors.find((inner) => inner.some(isAboutAKey));
  if (!meant) return [path, `${issue.message}${given}`];
  return explain(meant.map((inner) => ({ ...inner, path: [...path, ...inner.path] })));
}

function isAboutAKey({ code, path }: Issue): boolean {
  return code === "unrecognized_keys" || path.length > 0;
}

function hintFor(key: string, path: Path): string {
  if (key === "budget" && path[0] === "arms") return "The budget is the whole experiment's";
  const known = keysAt(ExperimentRequest, path);
  if (known.includes(key)) return `The nearest is ${key}`;
  if (key.includes(".")) return "Only a matrix takes keys with dots. Nest them here";
  const advice = ADVICE.find(([pattern]) => pattern.test(key));
  if (advice) return advice[1];
  const parent = known.find((name) => keysAt(ExperimentRequest, [...path, name]).includes(key));
  if (parent) return `It belongs under ${parent}`;
  if (path.length === 0 && keysAt(ExperimentRequest, ["arms", ""]).includes(key)) return "It belongs in an arm";
  const near = nearest(key, known);
  return near ? `The nearest is ${near}` : `The keys here are ${known.join(", ")}`;
}

function keysAt(schema: unknown, path: Path): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) return keysAt(schema.unwrap(), path);
  if (schema instanceof z.ZodUnion) return schema.options.flatMap((option) => keysAt(option, path));
  const [step, ...rest] = path;
  if (step === undefined) return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  if (schema instanceof z.ZodArray) return keysAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return keysAt(schema.valueType, rest);
  return schema instanceof z.ZodObject ? keysAt(schema.shape[String(step)], rest) : [];
}
