import { hashValue } from "../formats/hash.ts";
import { isObject } from "../formats/json.ts";
import { counted, shortened } from "../text/figures.ts";
import type { RowSettings } from "./sources/source.ts";

/** An arm's value for each setting that is not the same in all arms, by dotted key. Null is a setting that it lacks. */
export type DifferingSettings = Record<string, unknown>;

/** A key has at most this many parts, as in `tools.outline.parameters`. Anything deeper is shown as one value. */
const KEY_DEPTH = 3;
/** A group with more differences than this, such as an agent's files, is one value too. */
const MOST_IN_A_GROUP = 8;
/** In a long text, this many characters are shown before the first place where the arms differ. */
const LEAD = 20;

/** One for each row. It walks the whole configuration, so a setting that is added later needs no line here. */
export function differingSettings(rows: readonly RowSettings[]): (DifferingSettings | null)[] {
  const configs = rows.map(
    // An outside agent manages its own context, whatever its configuration holds there.
    ({ trial_config: config, on_overflow }) =>
      config && { ...config, ...(config.agent && { context: null }), on_overflow },
  );
  const paths = differingPaths(
    configs.filter((config) => config !== null),
    [],
  );
  return configs.map(
    (config) => config && Object.fromEntries(paths.map((path) => [path.join("."), path.reduce(child, config)])),
  );
}

function differingPaths(values: readonly unknown[], path: string[]): string[][] {
  if (new Set(values.map((value) => hashValue(value))).size < 2) return [];
  if (path.length === KEY_DEPTH || !values.every((value) => value === null || isObject(value))) return [path];
  if (path[0] === "tools" && path.length === 2 && values.includes(null)) {
    // A tool that some arms lack is one difference, unless those that have it differ too.
    const within = differingPaths(values.filter(isObject), path);
    return within.length > 0 ? within : [path];
  }
  const keys = new Set(values.flatMap((value) => Object.keys(value ?? {})));
  const below = [...keys].flatMap((key) =>
    differingPaths(
      values.map((value) => child(value, key)),
      [...path, key],
    ),
  );
  return path.length === KEY_DEPTH - 1 && below.length > MOST_IN_A_GROUP ? [path] : below;
}

function child(value: unknown, key: string): unknown {
  return isObject(value) && Object.hasOwn(value, key) ? (value[key] ?? null) : null;
}

export function differingKeys(arms: readonly { differences: DifferingSettings | null }[]): string[] {
  return Object.keys(arms.find(({ differences }) => differences)?.differences ?? {});
}

/**
 * Each arm's value of one setting, or null where it has none. One that is over `length` is shown from where the arms'
 * texts part, with its size and hash, so that two different values never look alike.
 */
export function settingCells(
  arms: readonly { differences: DifferingSettings | null }[],
  key: string,
  length = 70,
): (string | null)[] {
  const texts = arms.map(({ differences }) => textOf(differences?.[key] ?? null));
  const from = partingPoint([...new Set(texts.filter((text) => text !== null))]);
  return texts.map((text) => {
    if (text === null || (text.length <= length && /^\S+( \S+)*$/.test(text))) return text;
    const excerpt = (from > 0 ? "..." : "") + shortened(text.slice(from).replace(/\s+/g, " ").trim(), length);
    const lines = text.trimEnd().split("\n").length;
    return `"${excerpt}" (${lines > 1 ? `${counted(lines, "line")}, ` : ""}hash ${hashValue(text).slice(0, 6)})`;
  });
}

function textOf(value: unknown): string | null {
  return value === null || typeof value === "string" ? value : JSON.stringify(value);
}

/** Where to start showing the texts: at a word shortly before they first differ, or at 0 if that is near the start. */
function partingPoint([first = "", ...others]: string[]): number {
  if (others.length === 0) return 0;
  let at = 0;
  while (at < first.length && others.every((text) => text[at] === first[at])) at++;
  if (at < LEAD) return 0;
  const lead = first.slice(at - LEAD, at);
  return at - lead.length + lead.search(/\s/) + 1;
}
