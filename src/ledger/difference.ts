import { structuredPatch } from "diff";
import type { TrialConfig } from "../formats/config.ts";
import { hashValue } from "../formats/hash.ts";
import { isObject } from "../formats/json.ts";
import { Plan } from "../formats/plan.ts";
import { withoutDefaults } from "../formats/without-defaults.ts";
import { counted } from "../text/figures.ts";
import { someOf } from "../text/lists.ts";
import { renamedArms } from "./renames.ts";

/** One field of a plan, such as `arms.full.limits.steps`. Null stands for a value that is absent. */
export interface Change {
  field: string;
  before: unknown;
  after: unknown;
}

/** The order of arms, comparisons and the like is no difference. */
export function difference(before: Plan, after: Plan): Change[] {
  // Fingerprints with parts are compared by those alone, so a release that changes no part is no difference.
  const byParts = Boolean(before.fingerprint.parts && after.fingerprint.parts);
  const renames = renamedArms(before, after);
  // A renamed arm is compared with what it was under its old name.
  const arms = after.arms.map((arm) => {
    const was = renames.get(arm);
    return was ? { ...arm, name: was.name, stored_as: was.stored_as } : arm;
  });
  const oldName = (name: string) => [...renames].find(([now]) => now.name === name)?.[1].name ?? name;
  const comparisons = after.comparisons.map((one) => ({
    ...one,
    arm: oldName(one.arm),
    baseline: oldName(one.baseline),
  }));
  return [
    ...[...renames].map(([now, was]) => ({ field: `arms.${was.name}.name`, before: was.name, after: now.name })),
    ...compare([], byName(before, byParts), byName({ ...after, arms, comparisons }, byParts)),
  ];
}

/** On one line. `textDiff` has the rest of a change to a file's text. */
export function describeChange(change: Change): string {
  const { field, before, after } = change;
  if (isList(before) && isList(after)) {
    const parts = [listed("adds", after, before), listed("drops", before, after)].filter(Boolean);
    if (parts.length > 0) return `${field}: ${parts.join("; ")}`;
  }
  const lines = textDiff(change);
  if (lines.length === 0) return `${field}: ${show(before)} -> ${show(after)}`;
  const marked = (mark: string) => lines.filter((line) => line.startsWith(mark)).length;
  return `${field}: ${counted(marked("+"), "line")} added, ${marked("-")} removed`;
}

/** The lines of a unified diff, for a text of several lines, such as a prompt. For any other value, none. */
export function textDiff({ before, after }: Change): string[] {
  const [was, now] = [before ?? "", after ?? ""];
  if (typeof was !== "string" || typeof now !== "string" || !(was + now).includes("\n")) return [];
  const ended = (text: string) => text.replace(/[^\n]$/, "$&\n");
  const patch = structuredPatch("", "", ended(was), ended(now), "", "", { context: 2, maxEditLength: 2000 });
  const hunks = patch?.hunks.flatMap(({ oldStart, lines }) => [`@@ line ${oldStart} @@`, ...lines]);
  return hunks ?? [...was.split("\n").map((line) => `-${line}`), ...now.split("\n").map((line) => `+${line}`)];
}

/** A few indented lines, for the terminal. */
export function describeChanges(changes: readonly Change[], shown = 12): string {
  const more = changes.length > shown ? [`and ${changes.length - shown} more`] : [];
  const lines = changes
    .slice(0, shown)
    .flatMap((change) => [describeChange(change), ...textDiff(change).map((line) => `  ${line}`)]);
  return [...lines, ...more].map((line) => `  ${line}`).join("\n");
}

function byName(whole: Plan, byParts: boolean): object {
  const { version_1_prompts, ...plan } = withoutDefaults(Plan, whole);
  const keyed = <T>(items: T[], entry: (item: T, index: number) => [string, unknown]) =>
    Object.fromEntries(items.map(entry));
  const { parts, ...version1 } = plan.fingerprint;
  return {
    ...plan,
    fingerprint: byParts ? { harness: version1.harness, ...parts } : version1,
    arms: keyed(plan.arms, ({ name, config, ...rest }) => [name, { ...withoutShared(config, plan), ...rest }]),
    imports: keyed(plan.imports, ({ name, split, ...file }) => [`${split}.${name}`, file]),
    comparisons: keyed(plan.comparisons, ({ arm, baseline, margin }) => [`${arm} against ${baseline}`, { margin }]),
    references: keyed(plan.references, ({ name, ...reference }) => [name, reference]),
    exclusions: keyed(plan.exclusions, ({ task, reason }) => [task, reason]),
    regrades: keyed(plan.regrades ?? [], (regrade, index) => [String(index + 1), regrade]),
  };
}

/** An arm repeats the plan's platform and grading, which are compared once. Trials go by the arm's, so others must show. */
function withoutShared({ platform, grading, ...config }: TrialConfig, plan: Plan): object {
  const isShared = hashValue([platform, grading]) === hashValue([plan.platform, plan.grading]);
  return isShared ? config : { ...config, platform, grading };
}

function compare(path: string[], before: unknown, after: unknown): Change[] {
  if (!isObject(before) || !isObject(after)) {
    return hashValue(before) === hashValue(after) ? [] : [{ field: path.join("."), before, after }];
  }
  const [was, now] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const keys = new Set([...was.keys(), ...now.keys()]);
  return [...keys].flatMap((key) => compare([...path, key], was.get(key) ?? null, now.get(key) ?? null));
}

function isList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

function listed(verb: string, ids: string[], others: string[]): string {
  const known = new Set(others);
  const only = ids.filter((id) => !known.has(id));
  return only.length > 0 ? `${verb} ${someOf(only)}` : "";
}

function show(value: unknown): string {
  if (value === null) return "none";
  if (typeof value === "string" && value.includes("\n"))
    return `a text of ${counted(value.trimEnd().split("\n").length, "line")}`;
  if (isList(value) && value.length > 3) return `[${someOf(value)}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, inner]) => inner != null);
  return `{${fields.map(([key, inner]) => `${key}: ${show(inner)}`).join(", ")}}`;
}
