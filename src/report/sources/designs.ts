import type { PlannedLook } from "../../analysis/looks.ts";
import type { EarlierOutcomes } from "../../formats/draw.ts";
import { type Entry, latestDraw } from "../../formats/ledger-entry.ts";
import type { Look } from "../../formats/look.ts";
import type { Plan, Split } from "../../formats/plan.ts";
import { registeredPlan } from "../../ledger/history.ts";
import { isSamePair, Looks } from "../../ledger/looks.ts";
import { plannedLook } from "../../looks/decide.ts";
import type { UnnamedRow } from "./stored-rows.ts";

/** What the registered plan has of the two designs. A key is absent where it has none. */
export interface DesignRecord {
  earlier_outcomes?: EarlierOutcomes;
  looks?: { sizes: number[]; taken: Look[] };
}

/** Gives rows and comparisons what strata from earlier outcomes and planned looks mean for them. Tuning has neither. */
export class Designs {
  readonly #ledger: readonly Entry[];
  readonly #formal: boolean;
  readonly #looks: Looks | undefined;

  constructor(ledger: readonly Entry[], split: Split) {
    this.#ledger = ledger;
    this.#formal = split === "formal";
    this.#looks = this.#formal ? Looks.of(ledger) : undefined;
  }

  get record(): DesignRecord {
    const { outcomes } = registeredPlan(this.#ledger).sample;
    const looks = this.#looks;
    return {
      ...(this.#formal && outcomes && { earlier_outcomes: outcomes }),
      ...(looks && { looks: { sizes: looks.sizes, taken: looks.taken } }),
    };
  }

  /**
   * A stopped arm keeps only the tasks of its last look, under every plan. Any other row gets credit for the strata,
   * unless the plan listed its tasks and did not draw them.
   */
  row(row: UnnamedRow, plan: Plan): UnnamedRow {
    const looks = this.#looks;
    const stop = looks?.stoppedAt(row.folder);
    if (looks && stop) {
      const kept = (task: string) => looks.isWithin(stop, task);
      return {
        ...row,
        tasks: row.tasks.filter(kept),
        trials: row.trials.filter(({ task }) => kept(task)),
        regraded: row.regraded.filter(([task]) => kept(task)),
        stop: plannedLook(looks, stop),
      };
    }
    if (!this.#formal || !plan.sample.outcomes || plan.sample.outcomes.listed) return row;
    const draw = latestDraw(this.#ledger.slice(0, this.#ledger.findIndex((entry) => entry.plan === plan) + 1));
    return { ...row, strata: draw.strata };
  }

  /** Two arms that the looks tested are compared at the look that settled them, or else at the last. */
  lookOf(arm: UnnamedRow, baseline: UnnamedRow): PlannedLook | undefined {
    const looks = this.#looks;
    const pair = { arm: arm.folder, baseline: baseline.folder };
    if (!looks?.comparisons.some((tested) => isSamePair(tested, pair))) return undefined;
    return plannedLook(looks, looks.settledAt(pair) ?? looks.sizes.length);
  }
}
