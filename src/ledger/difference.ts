import { hashValue } from "../formats/hash.ts";
import type { Plan } from "../formats/plan.ts";
import { someOf } from "../text/lists.ts";

/** One field of a plan, such as `arms.full.limits.steps`. Null stands for a value that is absent. */
export interface Change {
  field: string;
  before: unknown;
  after: unknown;
}

/** The order of arms, comparisons and the like is no difference. */
export function difference(before: Plan, after: Plan): Change[] {
  return compare([], byName(before), byName(after));
}

export function describeChange({ field, before, after }: Change): string {
  if (Array.isArray(before) && Array.isArray(after)) {
    const parts = [listed("adds", after, before), listed("drops", before, after)];
    return `${field}: ${parts.filter(Boolean).join("; ")}`;
  }
  return `${field}: ${show(before)} -> ${show(after)}`;
}

/** A few indented lines, for the terminal. */
export function describeChanges(changes: readonly Change[], shown = 12): string {
  const more = changes.length > shown ? [`and ${changes.length - shown} more`] : [];
  return [...changes.slice(0, shown).map(describeChange), ...more].map((line) => `  ${line}`).join("\n");
}

function byName(plan: Plan): object {
  const keyed = <T>(items: T[], entry: (item: T) => [string, unknown]) => Object.fromEntries(items.map(entry));
  return {
    ...plan,
    // An arm's platform and grading are the plan's own, which are compared once.
    arms: keyed(plan.arms, ({ name, config: { platform, grading, ...config }, on_overflow }) => [
      name,
      { ...config, on_overflow },
    ]),
    imports: keyed(plan.imports, ({ name, split, ...file }) => [`${split}.${name}`, file]),
    comparisons: keyed(plan.comparisons, ({ arm, baseline, margin }) => [`${arm} against ${baseline}`, { margin }]),
    references: keyed(plan.references, ({ name, ...reference }) => [name, reference]),
    exclusions: keyed(plan.exclusions, ({ task, reason }) => [task, reason]),
  };
}

function compare(path: string[], before: unknown, after: unknown): Change[] {
  if (!isRecord(before) || !isRecord(after)) {
    return hashValue(before) === hashValue(after) ? [] : [{ field: path.join("."), before, after }];
  }
  const [was, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const keys = new Set([...was.keys(), ...now.keys()]);
  return [...keys].flatMap((key) => compare([...path, key], was.get(key) ?? null, now.get(key) ?? null));
}

function isRecord(value: unknown): value is object {
  return value !== null && typeof value === "object" && !Array.isArray(value);
}

function listed(verb: string, ids: string[], others: string[]): string {
  const known = new Set(others);
  const only = ids.filter((id) => !known.has(id));
  return only.length > 0 ? `${verb} ${someOf(only)}` : "";
}

function show(value: unknown): string {
  if (value === null) return "none";
  if (!isRecord(value)) return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, inner]) => inner !== null);
  return `{${fields.map(([key, inner]) => `${key}: ${show(inner)}`).join(", ")}}`;
}
