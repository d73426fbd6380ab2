import { existsSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import type { Defaults } from "../formats/defaults.ts";
import { messageOf, Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { readText } from "../formats/input.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import { defaultsOf } from "./defaults.ts";
import { explain } from "./explain.ts";
import type { Path } from "./fields.ts";
import { expandMatrices } from "./matrix.ts";
import type { Mention } from "./plan-files.ts";
import { ExperimentRequest } from "./schema.ts";
import { findSecret } from "./secrets.ts";

// This folder turns experiments/NAME.yaml into the settings of a plan. This file reads and validates it against
// schema.ts; resolve.ts fills in the defaults and reads the files that it names.

const MAX_MEGABYTES = 1;
const MAX_NESTING = 16;
const TOO_DEEP = `nested more than ${MAX_NESTING} levels deep.`;

export interface ExperimentFile {
  experiment: Experiment;
  /** Each matrix in it is already replaced by its arms. */
  request: ExperimentRequest;
  /** From the name of an arm with a matrix to the names of the arms that it stands for. */
  matrices: ReadonlyMap<string, string[]>;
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
  const refusalAt = (written: Path, problem: string, path = written) =>
    at(offsetOf(document, written), `${path.join(".") || "the file"} ${problem}.`);
  const { value, matrices, writtenAt } = expandMatrices(plainValue(document, at), refusalAt);
  const refusal = (path: Path, problem: string) => refusalAt(writtenAt(path), problem, path);
  const mention = (path: Path, named: string): Mention => ({
    root: experiment.root,
    path: named,
    refusal: (problem) => refusal(path, problem),
  });

  const parsed = ExperimentRequest.safeParse(value, { reportInput: true });
  if (!parsed.success) throw refusal(...explain(parsed.error.issues));
  const secret = findSecret(source);
  if (secret) throw at(secret.offset, `this line would publish ${secret.what} with the plan. Take it out.`);
  return { experiment, request: parsed.data, matrices, defaults: defaultsOf(ledger), refusal, mention };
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
    Alias(_key, { source, range }, ancestors) {
      const holdsItself = ancestors.some((ancestor) => isNode(ancestor) && ancestor.anchor === source);
      if (holdsItself) throw at(range?.[0] ?? 0, `*${source} lies within the value that it stands for.`);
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
