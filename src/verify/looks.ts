import type { Experiment } from "../formats/experiment.ts";
import type { IndexEntry } from "../formats/index-entry.ts";
import { hasStarted, type LedgerEntry } from "../formats/ledger-entry.ts";
import type { Result } from "../formats/result.ts";
import { planFile } from "../ledger/ledger.ts";
import { amendedLooksProblem, Looks } from "../ledger/looks.ts";
import { decideLook } from "../looks/decide.ts";
import { trialFile, trialPath } from "../results/folders.ts";
import type { Verification } from "./verification.ts";

/** A p-value or a level may differ this much, relatively, between machines and releases. */
const TOLERANCE = 1e-4;

/** Decides every look again from the trials that had finished before it, and finds trials that ran past one. */
export function* lookProblems(
  experiment: Experiment,
  index: readonly IndexEntry[],
  found: Verification,
): Generator<string> {
  const { ledger, results } = found;
  if (!ledger.some(({ plan, kind, look }) => plan.looks || look || kind === "look")) return;
  // A trial that failed its own checks would be reported again through every look that takes it.
  const trialsHold = found.problems.length === 0;
  const before = new Map<string, Result>();
  for (const [position, entry] of ledger.entries()) {
    const earlier = ledger.slice(0, position);
    const problem = entryProblem(entry, earlier, (looks) =>
      trialsHold ? decideLook({ experiment, results: before }, earlier, looks) : entry.look,
    );
    if (problem) yield `${planFile(experiment, "ledger.jsonl")}:${position + 1} ${problem}`;

    const finished = index.filter((line) => line.ledger === entry.hash).map(({ trial }) => trial);
    const looks = finished.length > 0 && Looks.of([...earlier, entry]);
    for (const trial of finished) {
      const result = results.get(trialPath(trial));
      if (result) before.set(trialPath(trial), result);
      const tooFar = looks && result && pastLook(looks, result);
      if (tooFar) yield `${trialFile(experiment, trial)} ${tooFar}`;
    }
  }
}

function entryProblem(entry: LedgerEntry, earlier: readonly LedgerEntry[], decide: (looks: Looks) => unknown) {
  if (entry.kind === "amend" && !entry.look) return amendedLooksProblem(earlier, entry.plan);
  if (entry.kind !== "look") return entry.look && `holds a look, which this ${entry.kind} entry cannot`;
  const looks = hasStarted(earlier) && Looks.of(earlier);
  if (!looks || !entry.look || looks.next !== entry.look.number) return "is a look that the plan does not call for";
  return agree(decide(looks), entry.look) ? undefined : `is not what look ${looks.next}'s trials give`;
}

function pastLook(looks: Looks, { split, arm, task }: Result): string | undefined {
  if (split !== "formal" || !looks.plan.arms.some(({ name }) => name === arm)) return undefined;
  if (looks.leavesOut(arm, task)) return `ran although look ${looks.stoppedAt(arm)} stopped its arm`;
  const { next } = looks;
  const tooEarly = next && looks.holdsBack(arm) && !looks.isWithin(next, task);
  return tooEarly ? `ran before look ${next} was decided` : undefined;
}

/** Counts must be equal, and other numbers close. */
function agree(a: unknown, b: unknown): boolean {
  if (typeof a === "number" && typeof b === "number" && ![a, b].every(Number.isInteger)) {
    return Math.abs(a - b) <= TOLERANCE * a;
  }
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  const [ofA, ofB] = [new Map(Object.entries(a)), new Map(Object.entries(b))];
  return ofA.size === ofB.size && [...ofA].every(([key, value]) => agree(value, ofB.get(key)));
}
