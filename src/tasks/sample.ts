import type { SampleRequest } from "../formats/draw.ts";
import { Refusal } from "../formats/errors.ts";
import { byCodePoint, sha256 } from "../formats/hash.ts";
import { findClash } from "../formats/names.ts";
import { sum } from "../formats/numbers.ts";
import { type Plan, type Split, tasksOf } from "../formats/plan.ts";
import type { Task } from "../formats/task.ts";
import { someOf } from "../text/lists.ts";

/** Task ids by stratum, both in code point order: all of a dataset that a draw depends on. */
export type Strata = [stratum: string, ids: string[]][];

/** A split's tag enters every hash. `smoke` is the published study's tag, so that its seed gives its tasks. */
const TAGS = { formal: "formal", tuning: "smoke" };

export function stratify(tasks: Iterable<Task>, column: "repo" | "difficulty" | null): Strata {
  const strata = new Map<string, string[]>();
  for (const task of tasks) {
    const stratum = (column && task[column]) ?? "";
    const ids = strata.get(stratum) ?? [];
    ids.push(task.instance_id);
    strata.set(stratum, ids);
  }
  for (const ids of strata.values()) ids.sort(byCodePoint);
  return [...strata].sort(([a], [b]) => byCodePoint(a, b));
}

/** Tasks that a split cannot take, and why: the reason ends the sentence "sample.SPLIT lists X, which". */
type Bar = [ids: readonly string[], reason: string];

/**
 * `earlier` holds the tasks that each split has ever had. None of them can enter the other split, and no task that
 * has been `tried` can enter the formal one.
 */
export function drawSample(
  request: SampleRequest,
  strata: Strata,
  earlier: Record<Split, string[]>,
  tried: readonly string[] = [],
): Record<Split, string[]> {
  const inSplit = (split: Split, ids: string[]): Bar => [
    ids,
    `the ${split} split has or once had. A task stays in one split`,
  ];
  const listed = Array.isArray(request.tuning) ? request.tuning : [];
  // Checked first, since a formal task that is listed for tuning is a fault of that list.
  checkList("tuning", listed, strata, [inSplit("formal", earlier.formal)]);
  const formal = drawSplit("formal", request, strata, [
    inSplit("tuning", [...earlier.tuning, ...listed]),
    [tried, "has been tried, so its result is no longer unseen"],
  ]);
  return { formal, tuning: drawSplit("tuning", request, strata, [inSplit("formal", [...earlier.formal, ...formal])]) };
}

/** The seeded order in which a split's tasks run. */
export function taskOrder(plan: Plan, split: Split): string[] {
  return shuffled(plan, tasksOf(plan, split), String);
}

export function shuffled<Item>({ sample }: Plan, items: readonly Item[], nameOf: (item: Item) => string): Item[] {
  return items
    .map((item) => ({ item, rank: sha256(`${sample.seed}:order:${nameOf(item)}`) }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ item }) => item);
}

function drawSplit(split: Split, request: SampleRequest, strata: Strata, bars: Bar[]): string[] {
  const wanted = request[split];
  if (Array.isArray(wanted)) return checkList(split, wanted, strata, bars);

  const barredIds = bars.flatMap(([ids]) => ids);
  const isBarred = isAmong(barredIds);
  const left = strata.map(([, ids]) => ids.filter((id) => !isBarred(id))).filter((ids) => ids.length > 0);
  const sizes = left.map((ids) => ids.length);
  if (wanted > sum(sizes)) {
    const orTried = split === "formal" ? " or been tried" : "";
    const outside = barredIds.length > 0 ? ` that have never been in the other split${orTried}` : "";
    throw new Refusal(
      `sample.${split} asks for ${wanted} tasks, but the dataset has ${sum(sizes)}${outside}. Lower it.`,
    );
  }
  const hash = (key: string) => sha256(`${request.seed}:${TAGS[split]}:${key}`);
  // Tuning should meet every stratum, so each gets one place before the rest are shared out.
  const least = split === "tuning" && wanted >= left.length ? 1 : 0;
  const weights = sizes.map((size) => size - least);
  const places = allocate(wanted - least * left.length, weights, BigInt(`0x${hash("u").slice(0, 16)}`));
  const drawn = left.flatMap((ids, stratum) => {
    const ranked = ids.map((id) => ({ id, rank: hash(id) })).sort((a, b) => (a.rank < b.rank ? -1 : 1));
    return ranked.slice(0, least + (places[stratum] ?? 0)).map(({ id }) => id);
  });
  return drawn.sort(byCodePoint);
}

/**
 * Shares `places` out in proportion to `weights`. Cumulative shares are rounded down after adding `offset` / 2^64, a
 * seeded fraction, which gives every task exactly the same chance (systematic sampling).
 */
function allocate(places: number, weights: number[], offset: bigint): number[] {
  if (places === 0) return weights.map(() => 0);
  const total = BigInt(sum(weights));
  const upTo = (weight: number) => (((BigInt(places) * BigInt(weight)) << 64n) + offset * total) / (total << 64n);
  let cumulative = 0;
  return weights.map((weight) => {
    cumulative += weight;
    return Number(upTo(cumulative) - upTo(cumulative - weight));
  });
}

function checkList(split: Split, ids: string[], strata: Strata, bars: Bar[]): string[] {
  const known = new Set(strata.flatMap(([, members]) => members));
  const unknown = ids.filter((id) => !known.has(id));
  if (unknown.length > 0) throw new Refusal(`sample.${split} lists ${someOf(unknown)}, which the dataset lacks.`);
  const clash = findClash(ids);
  if (clash) throw new Refusal(`sample.${split} lists ${clash[0]} twice. Keep one.`);
  for (const [barredIds, reason] of bars) {
    const barred = ids.filter(isAmong(barredIds));
    if (barred.length > 0)
      throw new Refusal(`sample.${split} lists ${someOf(barred)}, which ${reason}. Take it off that list.`);
  }
  if (split === "formal" && ids.length === 0) throw new Refusal("sample.formal lists no task. Give at least one.");
  return ids.toSorted(byCodePoint);
}

/** Ids that differ only in case would share a folder. */
function isAmong(ids: readonly string[]): (id: string) => boolean {
  const known = new Set(ids.map((id) => id.toLowerCase()));
  return (id) => known.has(id.toLowerCase());
}
