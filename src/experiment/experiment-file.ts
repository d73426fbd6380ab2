import { existsSync } from "node:fs";
import { closest } from "fastest-levenshtein";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { z } from "zod";
import type { Defaults } from "../formats/defaults.ts";
import { messageOf, Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { readText } from "../formats/input.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import { NAME_RULE } from "../formats/names.ts";
import { defaultsOf } from "./defaults.ts";
import type { Mention } from "./plan-files.ts";
import { ExperimentRequest } from "./schema.ts";

const MAX_MEGABYTES = 1;
const MAX_NESTING = 16;
const TOO_DEEP = `nested more than ${MAX_NESTING} levels deep.`;

type Path = readonly PropertyKey[];

export interface ExperimentFile {
  experiment: Experiment;
  request: ExperimentRequest;
  defaults: Defaults;
  /** A refusal that points at the line of `path`. */
  refusal(path: Path, problem: string): Refusal;
  /** The file or folder that the key at `path` names, for the readers in plan-files.ts. */
  mention(path: Path, named: string): Mention;
}

export function readExperiment(experiment: Experiment, ledger: readonly Entry[]): ExperimentFile {
  const { file, name } = experiment;
  if (!existsSync(file)) {
    const short = file.replace(/yaml$/, "yml");
    const fix = existsSync(short) ? `Rename ${short} to that.` : `Write one with: swetrial init ${name}`;
    throw new Refusal(`There is no ${file}. ${fix}`);
  }
  const lineCounter = new LineCounter();
  const source = readText(file, MAX_MEGABYTES).replace(/\r\n?/g, "\n");
  const document = parseDocument(source, { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false });
  const at = (offset: number, problem: string) => {
    const { line } = lineCounter.linePos(offset);
    const pasted = source.split("\n")[line - 1]?.includes("\u00a0");
    return new Refusal(`${file}:${line}: ${problem}${pasted ? " Retype the line's non-breaking spaces." : ""}`);
  };
  const refusal = (path: Path, problem: string) =>
    at(offsetOf(document, path), `${path.join(".") || "the file"} ${problem}.`);
  const mention = (path: Path, named: string): Mention => ({
    root: experiment.root,
    path: named,
    refusal: (problem) => refusal(path, problem),
  });

  const parsed = ExperimentRequest.safeParse(plainValue(document, at), { reportInput: true });
  if (parsed.success) return { experiment, request: parsed.data, defaults: defaultsOf(ledger), refusal, mention };
  // A misspelt key also makes the right one missing, and is the better clue.
  const { issues } = parsed.error;
  throw refusal(...explain(issues.find(({ code }) => code === "unrecognized_keys") ?? (issues[0] as z.core.$ZodIssue)));
}

function plainValue(document: Document, at: (offset: number, problem: string) => Refusal): unknown {
  const [error] = [...document.errors, ...document.warnings];
  if (error?.code === "RESOURCE_EXHAUSTION") throw at(error.pos[0], TOO_DEEP);
  if (error) throw at(error.pos[0], `not valid YAML: ${error.message}.`);
  visit(document, {
    Scalar(_key, { value, source = "", range }) {
      if (typeof value !== "number" || !/^[1-9]\d{0,2}\.000$/.test(source)) return;
      throw at(range?.[0] ?? 0, `${source} could be ${value} or ${value * 1000}. Write one of those.`);
    },
    Collection(_key, node, ancestors) {
      const start = node.range?.[0] ?? 0;
      if (ancestors.length > 2 * MAX_NESTING) throw at(start, TOO_DEEP);
      const keys = new Set<string>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key) || key.value === "__proto__") throw at(start, "a key here is not a plain name.");
        if (keys.has(String(key))) throw at(key.range?.[0] ?? start, `${key.source} is given twice. Keep one.`);
        keys.add(String(key));
      }
    },
  });
  try {
    return document.toJS();
  } catch (error) {
    throw at(0, `not valid YAML: ${messageOf(error)}.`);
  }
}

function explain(issue: z.core.$ZodIssue): [Path, string] {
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
  if (issue.code === "invalid_union") return [path, `${issue.message}${given}`];
  return [path, `is not valid: ${issue.message}`];
}

const KINDS: Record<string, string> = {
  string: "text (put it in quotes)",
  number: "a plain number, such as 16000 or 0.5",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "keys with values",
  record: "keys with values",
};

function hintFor(key: string, path: Path): string {
  if (/^\d+$/.test(key)) return "Write numbers with no comma";
  if (key === "budget" && path[0] === "arms") return "The budget is the whole experiment's";
  if (/api_?key|base_?url/.test(key)) return "Keys and addresses come from the environment, such as OPENAI_BASE_URL";
  const known = keysAt(ExperimentRequest, path);
  const parent = known.find((name) => keysAt(ExperimentRequest, [...path, name]).includes(key));
  if (parent && !known.includes(key)) return `It belongs under ${parent}`;
  const alike = known.filter((name) => name.startsWith(key) || key.endsWith(name));
  return `The nearest is ${closest(key, alike.length > 0 ? alike : known)}`;
}

function keysAt(schema: unknown, path: Path): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) {
    return keysAt(schema.unwrap(), path);
  }
  const [step, ...rest] = path;
  if (step === undefined) return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  if (schema instanceof z.ZodArray) return keysAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return keysAt(schema.valueType, rest);
  return keysAt((schema as z.ZodObject).shape[String(step)], rest);
}

/** Where the deepest part of `path` that the file has begins. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === String(step)) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (isNode(start)) offset = start.range?.[0] ?? offset;
  }
  return offset;
}
