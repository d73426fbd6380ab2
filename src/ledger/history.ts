import { type Entry, hasStarted, isFrozen, latest } from "../formats/ledger-entry.ts";
import type { Plan } from "../formats/plan.ts";
import { type Change, difference } from "./difference.ts";

export const AMENDMENT_CLASSES = {
  before_freeze: "before the freeze",
  before_formal: "before any formal trial",
  post_hoc: "post hoc",
};

export interface Amendment {
  /** The entry's line in the ledger. */
  entry: number;
  time: string;
  author: string;
  reason: string;
  changes: Change[];
  class: keyof typeof AMENDMENT_CLASSES;
  /** Imported arms whose formal results were already known. */
  after_imports: string[];
}

/** The ledger as it was when the formal run started; until then, all of it. */
export function upToStart(ledger: readonly Entry[]): readonly Entry[] {
  const start = ledger.findIndex(({ kind }) => kind === "start");
  return start < 0 ? ledger : ledger.slice(0, start + 1);
}

export function registeredPlan(ledger: readonly Entry[]): Plan {
  return latest(upToStart(ledger)).plan;
}

const SEEN_ELSEWHERE = [
  ["tuned_elsewhere", "had in its tuning split"],
  ["run_elsewhere", "had already run formally"],
] as const;

/** A sentence for each other experiment that had run some of the formal tasks, even if it has since been deleted. */
export function seenElsewhereNotices(ledger: readonly Entry[]): string[] {
  const { formal } = latest(ledger).plan.sample;
  return SEEN_ELSEWHERE.flatMap(([field, how]) => {
    const overlaps = ledger.flatMap((entry) => entry[field] ?? []);
    return [...new Set(overlaps.map(({ experiment }) => experiment))].flatMap((other) => {
      const seen = new Set(overlaps.flatMap(({ experiment, tasks }) => (experiment === other ? tasks : [])));
      const count = formal.filter((task) => seen.has(task)).length;
      return count > 0 ? `Formal tasks that ${other} ${how}: ${count}.` : [];
    });
  });
}

/** The plan after each amendment or import that followed the formal run's start, oldest first. */
export function laterPlans(ledger: readonly Entry[]): Plan[] {
  const later = ledger.slice(upToStart(ledger).length);
  return later.filter(({ kind }) => kind === "amend" || kind === "import").map(({ plan }) => plan);
}

/** An amendment's class follows from its place in the chain, so no clock and no author decides it. */
export function amendments(ledger: readonly Entry[]): Amendment[] {
  return ledger.flatMap(({ kind, time, author, reason, plan }, index) => {
    if (kind !== "amend") return [];
    const earlier = ledger.slice(0, index);
    const before = latest(earlier).plan;
    return {
      entry: index + 1,
      time,
      author,
      reason,
      changes: withImagesTogether(before, plan),
      class: classAfter(earlier),
      after_imports: before.imports.filter(({ split }) => split === "formal").map(({ name }) => name),
    };
  });
}

/** `--repin` drops hundreds of pins, which are one change to a reader. */
function withImagesTogether(before: Plan, after: Plan): Change[] {
  const changes = difference(before, after);
  const others = changes.filter(({ field }) => !field.startsWith("pins.images."));
  const [was, now] = [before, after].map(({ pins }) => Object.keys(pins.images));
  return others.length === changes.length ? changes : [...others, { field: "pins.images", before: was, after: now }];
}

function classAfter(earlier: readonly Entry[]): Amendment["class"] {
  if (hasStarted(earlier)) return "post_hoc";
  return isFrozen(earlier) ? "before_formal" : "before_freeze";
}
