import type { EarlierOutcomes } from "../formats/draw.ts";
import { byCodePoint, hashValue } from "../formats/hash.ts";
import { mean } from "../formats/numbers.ts";
import type { Strata } from "./sample.ts";

// Groups tasks by how often earlier systems resolved them. `verify` makes stored strata again, so the grouping and
// the hash must never change.

interface EarlierOutcome {
  arm: string | null;
  task: string;
  resolved: boolean;
}

const STRATA = 5;
const LACKING = "not in the table";
/** Enough for an estimate, and it bounds the time that a large table takes. */
const MOST_SYSTEMS_HELD_OUT = 30;

/** By task, the share of a system's trials that resolved it, or the mean of that over systems. */
type Scores = Map<string, number>;

/** `ids` are the dataset's tasks. Those that the table lacks are a stratum of their own. */
export function outcomeStrata(
  ids: readonly string[],
  table: readonly EarlierOutcome[],
): { strata: Strata; outcomes: EarlierOutcomes } {
  const sorted = ids.toSorted(byCodePoint);
  const systems = scoresBySystem(table, new Set(ids));
  const scores = meanScores(systems);
  const percent = (id: string | undefined) => Math.round(100 * (scores.get(id ?? "") ?? 0));
  const strata: Strata = fifths(scores).map((group, index) => {
    const range = [...new Set([percent(group[0]), percent(group.at(-1))])].join("–");
    return [`${index + 1}: ${range}% resolved`, group.sort(byCodePoint)];
  });
  const lacking = sorted.filter((id) => !scores.has(id));
  if (lacking.length > 0) strata.push([LACKING, lacking]);
  const sha256 = hashValue(systems.map((system) => hashValue(sorted.map((id) => system.get(id) ?? null))).sort());
  const variance_left = varianceLeft(systems, scores.size / ids.length);
  return {
    strata,
    outcomes: { sha256, systems: systems.length, strata: strata.length, lacking: lacking.length, variance_left },
  };
}

function scoresBySystem(table: readonly EarlierOutcome[], ids: Set<string>): Scores[] {
  const verdicts = new Map<string, Map<string, number[]>>();
  for (const { arm, task, resolved } of table) {
    if (!ids.has(task)) continue;
    const system = verdicts.get(arm ?? "") ?? new Map<string, number[]>();
    verdicts.set(arm ?? "", system.set(task, [...(system.get(task) ?? []), Number(resolved)]));
  }
  const inOrder = [...verdicts].sort(([a], [b]) => byCodePoint(a, b));
  return inOrder.map(([, system]) => new Map([...system].map(([task, trials]) => [task, mean(trials)])));
}

function meanScores(systems: readonly Scores[]): Scores {
  const totals = new Map<string, { sum: number; count: number }>();
  for (const system of systems) {
    for (const [task, score] of system) {
      const { sum, count } = totals.get(task) ?? { sum: 0, count: 0 };
      totals.set(task, { sum: sum + score, count: count + 1 });
    }
  }
  // Rounded, so that equal shares tie whatever the order in which they were added.
  return new Map([...totals].map(([task, { sum, count }]) => [task, Math.round((sum / count) * 1e9) / 1e9]));
}

/** Up to five groups of about equal size, from the hardest tasks up. Tasks with the same score stay together. */
function fifths(scores: Scores): string[][] {
  const ranked = [...scores].sort(([, a], [, b]) => a - b);
  const groups: string[][] = Array.from({ length: STRATA }, () => []);
  for (let first = 0, end = 0; first < ranked.length; first = end) {
    while (ranked[end]?.[1] === ranked[first]?.[1]) end++;
    const group = groups[Math.floor((STRATA * (first + end)) / 2 / ranked.length)];
    for (const [task] of ranked.slice(first, end)) group?.push(task);
  }
  return groups.filter((group) => group.length > 0);
}

/** Judges each system by strata made from the others, as a new system will be. `covered` is the table's share of tasks. */
function varianceLeft(systems: readonly Scores[], covered: number): number | null {
  const every = Math.ceil(systems.length / MOST_SYSTEMS_HELD_OUT);
  let [within, overall] = [0, 0];
  for (const system of systems.filter((_, index) => index % every === 0)) {
    const others = meanScores(systems.filter((other) => other !== system));
    const groups = fifths(others).map((group) => group.flatMap((task) => system.get(task) ?? []));
    const judged = groups.filter((group) => group.length > 1);
    for (const group of judged) within += group.length * variance(group);
    if (judged.length > 0) overall += judged.flat().length * variance(judged.flat());
  }
  return overall === 0 ? null : Number(Math.min(1, 1 - covered * (1 - within / overall)).toFixed(3));
}

function variance(values: readonly number[]): number {
  const centre = mean(values);
  return (mean(values.map((value) => (value - centre) ** 2)) * values.length) / (values.length - 1);
}
