import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { type Entry, hasStarted } from "../formats/ledger-entry.ts";
import { isSettled, type Look, lookSizes } from "../formats/look.ts";
import { type Comparison, type Plan, tasksOf } from "../formats/plan.ts";
import { taskOrder } from "../tasks/sample.ts";
import { registeredPlan } from "./history.ts";

type Pair = Pick<Comparison, "arm" | "baseline">;

/**
 * The registered plan's looks, and what those in the ledger decided. No later amendment changes either.
 * An arm is known here by its registered name, which stays the name of its folder.
 */
export class Looks {
  readonly plan: Plan;
  /** How many tasks each look takes. */
  readonly sizes: number[];
  readonly comparisons: Comparison[];
  readonly taken: Look[];
  readonly #order: string[];
  readonly #places: Map<string, number>;

  /** Undefined for a plan with no looks. */
  static of(ledger: readonly Entry[]): Looks | undefined {
    const plan = registeredPlan(ledger);
    return plan.looks ? new Looks(plan, plan.looks, ledger) : undefined;
  }

  private constructor(plan: Plan, looks: number, ledger: readonly Entry[]) {
    this.plan = plan;
    this.#order = taskOrder(plan, "formal");
    this.#places = new Map(this.#order.map((task, place) => [task, place]));
    this.sizes = lookSizes(this.#order.length, looks);
    this.comparisons = testedComparisons(plan);
    this.taken = ledger.flatMap(({ look }) => look ?? []);
  }

  /** The comparisons that the next look tests. None once the last look is taken. */
  get open(): Comparison[] {
    return this.taken.length < this.sizes.length ? this.comparisons.filter((pair) => !this.settledAt(pair)) : [];
  }

  /** The number of the next look, if one is still to come. */
  get next(): number | undefined {
    return this.open.length > 0 ? this.taken.length + 1 : undefined;
  }

  tasksAt(number: number): string[] {
    return this.#order.slice(0, this.sizes[number - 1]);
  }

  isWithin(number: number, task: string): boolean {
    return (this.#places.get(task) ?? Number.POSITIVE_INFINITY) < (this.sizes[number - 1] ?? 0);
  }

  settledAt(pair: Pair): number | undefined {
    return this.taken.find(({ tests }) => tests.some((test) => isSamePair(test, pair) && isSettled(test)))?.number;
  }

  stoppedAt(arm: string): number | undefined {
    return this.taken.find(({ stopped }) => stopped.includes(arm))?.number;
  }

  /** Whether a stop has left this task out of the arm for good. */
  leavesOut(arm: string, task: string): boolean {
    const stop = this.stoppedAt(arm);
    return stop !== undefined && !this.isWithin(stop, task);
  }

  /** Whether the arm may not go past the next look until that is decided. */
  holdsBack(arm: string): boolean {
    return this.open.some((pair) => involves(pair, arm));
  }
}

/** The comparisons in which both arms have formal trials. Two imported arms were known beforehand, and do not count. */
export function testedComparisons({ arms, imports, comparisons }: Plan): Comparison[] {
  const isOwn = (name: string) => arms.some((arm) => arm.name === name);
  const isFormal = (name: string) => isOwn(name) || imports.some((arm) => arm.name === name && arm.split === "formal");
  return comparisons.filter(({ arm, baseline }) => [arm, baseline].every(isFormal) && [arm, baseline].some(isOwn));
}

export function involves({ arm, baseline }: Pair, name: string): boolean {
  return arm === name || baseline === name;
}

export function isSamePair(a: Pair, b: Pair): boolean {
  return a.arm === b.arm && a.baseline === b.baseline;
}

/** Why the plan cannot be amended so, if it cannot: the error rates hold only for looks that were fixed beforehand. */
export function amendedLooksProblem(ledger: readonly Entry[], amended: Plan): string | undefined {
  if (!hasStarted(ledger)) return undefined;
  const registered = registeredPlan(ledger);
  if (amended.looks !== registered.looks)
    return `changes looks from ${registered.looks ?? 1} after the formal run has started`;
  const looks = Looks.of(ledger);
  if (!looks) return undefined;
  const orderOf = ({ sample }: Plan) => hashValue([sample.seed, sample.formal]);
  if (orderOf(amended) !== orderOf(registered))
    return "changes the formal tasks or their order, which the looks rest on";
  const left = tasksOf(amended, "formal").some((task) => looks.isWithin(1, task));
  return left ? undefined : "excludes every task of the first look";
}

export function refuseAmendedLooks(experiment: Experiment, ledger: readonly Entry[], amended: Plan): void {
  const problem = amendedLooksProblem(ledger, amended);
  if (problem)
    throw new Refusal(`This amendment ${problem}. Undo that in ${experiment.file}, or register a new experiment.`);
}
