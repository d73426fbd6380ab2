import { z } from "zod";
import { isObject } from "../formats/json.ts";
import type { Path } from "./fields.ts";

// An arm with a `matrix` stands for one arm for each combination of its values. It is expanded before the file is
// validated, so that each of those arms is checked as if it had been written out.

export const MAX_ARMS = 100;
const FILE_ENDING = /\.(md|txt|[cm]?[jt]s|sh|py|ya?ml|toml|json)$/;
const LONGEST_LABEL = 40;

type Refuse = (path: Path, problem: string) => Error;
/** A mapping in the file, before it is validated. */
type Mapping = Record<string, unknown>;

/** Only for editors' JSON Schema: `expandMatrices` does the checking, with better messages. */
export const MatrixSection = z
  .record(z.string(), z.union([z.array(z.unknown()), z.record(z.string(), z.unknown())]))
  .describe("One arm for each combination, such as { context.limit: [16000, 32000] }. Values may be given names.");

interface Expansion {
  /** The file's value, with each matrix replaced by its arms. */
  value: unknown;
  /** From the name of an arm with a matrix to the names of the arms that it stands for. */
  matrices: Map<string, string[]>;
  /** Where the file has what is at `path` in `value`. */
  writtenAt(path: Path): Path;
}

export function expandMatrices(value: unknown, refuse: Refuse): Expansion {
  const matrices = new Map<string, string[]>();
  if (!isObject(value) || !isObject(value.arms)) return { value, matrices, writtenAt: (path) => path };
  const written = value.arms;
  const origins = new Map<PropertyKey, { arm: string; keys: string[] }>();
  const arms = new Map<string, unknown>();
  for (const [name, arm] of Object.entries(written)) {
    if (!isObject(arm) || arm.matrix === undefined || arm.matrix === null) {
      arms.set(name, arm);
      continue;
    }
    const { matrix, ...base } = arm;
    const path = ["arms", name, "matrix"];
    const cells = combine(name, base, matrix, (keys, problem) => refuse([...path, ...keys], problem));
    for (const [cell, settings] of cells) {
      if (arms.has(cell) || Object.hasOwn(written, cell)) {
        throw refuse(path, `gives a second arm the name ${cell}. ${howToName(Object.keys(matrix as Mapping)[0])}`);
      }
      arms.set(cell, settings);
      origins.set(cell, { arm: name, keys: Object.keys(matrix as Mapping) });
    }
    matrices.set(
      name,
      cells.map(([cell]) => cell),
    );
  }

  function writtenAt(path: Path): Path {
    const [top, name = "", ...rest] = path;
    const origin = top === "arms" ? origins.get(name) : undefined;
    if (!origin) return path;
    const key = origin.keys.find((varied) => overlap(varied, rest.join(".")));
    return ["arms", origin.arm, ...(key ? ["matrix", key] : rest)];
  }
  return { value: { ...value, arms: Object.fromEntries(arms) }, matrices, writtenAt };
}

/** The first key varies slowest, as in a table. */
function combine(name: string, base: Mapping, matrix: unknown, refuse: Refuse): [string, Mapping][] {
  if (!isObject(matrix) || Object.keys(matrix).length === 0) {
    throw refuse([], "must be keys with lists of values, such as { context.limit: [16000, 32000] }");
  }
  let cells: [string, Mapping][] = [[name, base]];
  for (const [key, values] of Object.entries(matrix)) {
    const refusal = (problem: string) => refuse([key], problem);
    if (!/^[\w-]+(\.[\w-]+){0,8}$/.test(key) || overlap(key, "matrix")) throw refusal("is not a key of an arm");
    const other = Object.keys(matrix).find((another) => another !== key && overlap(key, another));
    if (other) throw refusal(`overlaps with ${other}. Keep one`);
    const choices = labelled(key, values, refusal);
    if (cells.length * choices.length > MAX_ARMS) throw refuse([], `is over the limit of ${MAX_ARMS} arms`);
    cells = cells.flatMap(([cell, arm]) =>
      choices.map(([label, choice]): [string, Mapping] => [`${cell}-${label}`, withValue(arm, key.split("."), choice)]),
    );
  }
  return "context.strategy" in matrix ? cells.map(([cell, arm]) => [cell, withoutIdleLimits(arm)]) : cells;
}

function labelled(key: string, values: unknown, refusal: (problem: string) => Error): [string, unknown][] {
  if (typeof values !== "object" || values === null || Object.keys(values).length === 0) {
    throw refusal("must be a list of values");
  }
  if (Array.isArray(values)) {
    return values.map((value) => {
      const label = labelOf(key, value);
      if (!label) throw refusal(`has a value that makes no name for an arm. ${howToName(key)}`);
      return [label, value];
    });
  }
  const named = Object.entries(values);
  const nested = key.includes(".") ? undefined : named.find(([, value]) => Array.isArray(value));
  if (nested) throw refusal(`is nested. Write the key with a dot: ${key}.${nested[0]}`);
  return named;
}

/** A value's part of an arm's name. It does not depend on the other values, so adding one renames no arm. */
function labelOf(key: string, value: unknown): string | undefined {
  const last = key.split(".").at(-1);
  if (value === null) return `${last}-unset`;
  if (typeof value === "boolean") return value ? last : `no-${last}`;
  if (typeof value === "number") {
    const figure = value !== 0 && value % 1000 === 0 ? `${value / 1000}k` : String(value);
    return key === "context.limit" ? figure : `${last}-${figure}`;
  }
  if (typeof value !== "string") return undefined;
  const word = (value.split(/[/\\]/).at(-1) ?? "").replace(FILE_ENDING, "").replace(/[:@+]/g, "-");
  return word.length <= LONGEST_LABEL && /^[\w.-]*\w$/.test(word) ? word : undefined;
}

function howToName(key: string | undefined): string {
  return `Name the values, as in ${key}: { one: ..., other: ... }`;
}

function withValue(keys: unknown, [first = "", ...rest]: string[], value: unknown): Mapping {
  const known = isObject(keys) ? keys : {};
  return { ...known, [first]: rest.length === 0 ? value : withValue(known[first], rest, value) };
}

/** Where a matrix tries `none` among other strategies, the arm's limits are meant for the others. */
function withoutIdleLimits(arm: Mapping): Mapping {
  const { limit, threshold, ...context } = arm.context as Mapping;
  return context.strategy === "none" ? { ...arm, context } : arm;
}

/** Whether one dotted key is the other, or lies within it. */
function overlap(a: string, b: string): boolean {
  return `${a}.`.startsWith(`${b}.`) || `${b}.`.startsWith(`${a}.`);
}
