import type { TrialLimits } from "../../../../src/formats/config.ts";
import type { ExitReason } from "../../../../src/formats/journal.ts";

export interface Clock {
  elapsed(): number;
}

/** What is left of one trial's steps, cost and time, while its calls overlap. */
export class LimitKeeper {
  readonly #limits: TrialLimits;
  readonly #clock: Clock;
  /** The calls that are under way, each with the most that it can cost. */
  readonly #open = new Map<Promise<unknown>, number>();
  #steps = 0;
  #cost = 0;
  #excusedMs = 0;
  #excusedUntil = 0;

  constructor(limits: TrialLimits, clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
  }

  get steps(): number {
    return this.#steps;
  }

  /** While a call is under way, it is not yet known how much of the wait is the agent's own time. */
  get outOfTime(): boolean {
    return this.#open.size === 0 && this.#limit() === "time_limit";
  }

  /**
   * Runs `call`, or gives the limit that forbids it. Where the calls under way might reach a limit, it waits for them,
   * so that calls that overlap get no further than calls in a row would.
   */
  async spend<Result>(worstCost: number, call: () => Promise<Result>): Promise<Result | ExitReason> {
    while (this.#open.size > 0 && this.#limit()) await Promise.race(this.#open.keys());
    const limit = this.#limit();
    if (limit) return limit;
    const running = call();
    const ended: Promise<unknown> = running.catch(() => {}).then(() => this.#open.delete(ended));
    this.#open.set(ended, worstCost);
    return running;
  }

  countStep(cost: number): void {
    this.#steps++;
    this.#cost += cost;
  }

  /** Takes the `ms` for which a call was held, from `since` on, off the trial's time. Overlapping holds count once. */
  excuse(since: number, ms: number): void {
    const from = Math.max(since, this.#excusedUntil);
    const until = since + ms;
    if (until <= from) return;
    this.#excusedMs += until - from;
    this.#excusedUntil = until;
  }

  #limit(): ExitReason | undefined {
    const { steps, cost_per_task, trial_minutes } = this.#limits;
    const reserved = [...this.#open.values()].reduce((sum, cost) => sum + cost, 0);
    if (this.#clock.elapsed() - this.#excusedMs >= trial_minutes * 60_000) return "time_limit";
    if (this.#steps + this.#open.size >= steps) return "step_limit";
    return this.#cost + reserved >= (cost_per_task ?? Infinity) ? "cost_limit" : undefined;
  }
}
