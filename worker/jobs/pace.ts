import type { TrialConfig } from "../../src/formats/config.ts";
import type { EventOf } from "../../src/formats/journal.ts";
import type { Journal } from "../trial/trial.ts";
import type { Machine } from "./machine.ts";
import { type Turn, Turns } from "./turns.ts";

// A trial mostly waits for its model, so a worker that is given no number takes many at once. Three rules keep that from
// changing a verdict. A trial gives up its turn on the processor while it waits, and runs no command until it has one
// again. The number grows only while the model answers as fast as it did for a few. And where it has grown too far, so
// that slow answers would use up the trials' time, some of them wait for the others to end, which is not charged.

const MOST_TRIALS = 128;
/** The provider's limits and the budget never push the number below this. */
const FEW_TRIALS = 4;
/** How many times slower than at its best a model may be for the number to grow, and must be for it to shrink. */
const SLOWDOWN = { grow: 2, shrink: 3 };
/** Calls that fail together are one sign, not many. */
const HALVING_INTERVAL_MS = 10_000;

/** How many trials to run at once. */
export class Pace {
  readonly #machine: Machine;
  readonly #onChange: () => void;
  readonly #speeds = new Map<string, Speed>();
  readonly #callMs = new Average();
  readonly #turnWaitMs = new Average();
  readonly #trialCost = new Average();
  /** For the trials that may go on calling the model. */
  readonly #places = new Turns(MOST_TRIALS);
  /** What the model and the processor allow. */
  #allowed: number;
  #affordable = Infinity;
  #halvedAt?: number;
  /** The trials that have had an answer, and so take about as much memory as they will. */
  #running = 0;

  constructor(machine: Machine, onChange: () => void) {
    this.#machine = machine;
    this.#onChange = onChange;
    this.#allowed = machine.turns;
  }

  get atOnce(): number {
    const fitting = this.#running + this.#machine.room(this.#running).trials;
    return Math.max(1, Math.floor(Math.min(this.#allowed, this.#affordable, fitting)));
  }

  /**
   * How many turns gradings may hold. One can take half an hour, and a trial that waited so long between two calls would
   * find its prompt gone from the provider's cache, and reach its cost limit sooner.
   */
  get gradingTurns(): number {
    return Math.ceil(this.#machine.turns / (this.#running > 0 ? 2 : 1));
  }

  /** A trial's journal, through which the trial shares its turn and the pace learns how its calls go. */
  watch(journal: Journal & { budgetLeft: number }, turn: Turn, config: TrialConfig): Journal & Disposable {
    let [answered, cost] = [false, 0];
    // An outside agent would give up on a call that was held for so long.
    const place = config.agent ? undefined : this.#places.join();
    return {
      events: journal.events,
      append: async (event) => {
        if (event.type === "request") {
          turn.release();
          if (this.#places.tooManyHeld) place?.release();
          await place?.take();
        }
        await journal.append(event);
        if (event.type === "request") this.#afford(journal.budgetLeft, event.worst_cost ?? 0, cost);
        if (event.type === "call_failed" && !event.overflow) this.#failed();
        if (event.type === "exit") this.#trialCost.add(cost);
        if (event.type !== "call") return;
        if (!answered) this.#running += 1;
        answered = true;
        cost += event.cost ?? 0;
        this.#answered(config, event);
        const asked = performance.now();
        await turn.take();
        this.#turnWaitMs.add(performance.now() - asked);
      },
      [Symbol.dispose]: () => {
        if (answered) this.#running -= 1;
        answered = true;
        place?.[Symbol.dispose]();
      },
    };
  }

  /** Takes no more trials than the budget can see to their end, so that few are left half done when it runs out. */
  #afford(budgetLeft: number, worstCall: number, costSoFar: number): void {
    const eachNeeds = worstCall + 2 * Math.max(this.#trialCost.value, costSoFar);
    this.#affordable = eachNeeds > 0 ? Math.max(FEW_TRIALS, budgetLeft / eachNeeds) : Infinity;
  }

  #answered({ model, limits }: TrialConfig, call: Pick<EventOf<"call">, "ms" | "usage">): void {
    const speed = this.#speeds.get(model.name) ?? new Speed();
    this.#speeds.set(model.name, speed);
    speed.add(call);
    this.#callMs.add(call.ms);
    if (speed.slowdown > SLOWDOWN.shrink) {
      this.#allow(this.#allowed - 1);
      const timeWouldRunOut = this.#callMs.value * limits.steps > limits.trial_minutes * 60_000;
      if (timeWouldRunOut) this.#places.count = Math.floor(this.#allowed);
    } else if (speed.slowdown < SLOWDOWN.grow && this.#hasUseForMore()) {
      // Quickly until the first failure, and then by one for each round of calls.
      this.#allow(this.#allowed + (this.#halvedAt === undefined ? 2 : 1 / this.#allowed));
    }
  }

  #hasUseForMore(): boolean {
    const processorKeepsUp = this.#turnWaitMs.value <= this.#callMs.value / 2;
    const allowanceIsUsed = this.#allowed < FEW_TRIALS + 3 * this.#running;
    return processorKeepsUp && allowanceIsUsed && !this.#machine.room(this.#running).overloaded;
  }

  #failed(): void {
    if (Date.now() - (this.#halvedAt ?? 0) < HALVING_INTERVAL_MS) return;
    this.#halvedAt = Date.now();
    this.#allow(this.#allowed / 2);
  }

  #allow(trials: number): void {
    this.#allowed = Math.min(MOST_TRIALS, Math.max(FEW_TRIALS, trials));
    this.#places.count = Math.max(this.#places.count, Math.floor(this.#allowed));
    this.#onChange();
  }
}

/** A server that makes calls queue, as one on a single GPU does, shows it by taking longer for the same work. */
class Speed {
  readonly #ms = new Average();
  readonly #work = new Average();
  #best = Infinity;
  /** The time for a unit of work now, over the least that it has been. */
  slowdown = 1;

  add({ ms, usage }: Pick<EventOf<"call">, "ms" | "usage">): void {
    // Rough weights: a call has a fixed part, and reading a token is about fifty times quicker than writing one.
    this.#ms.add(250 + ms);
    this.#work.add(100 + (usage ? usage.output + (usage.input - usage.cached_input) / 50 : 0));
    const now = this.#ms.value / this.#work.value;
    this.#best = Math.min(this.#best, now);
    this.slowdown = now / this.#best;
  }
}

/** Of about the last ten values. */
class Average {
  value = 0;
  #count = 0;

  add(value: number): void {
    this.#count = Math.min(this.#count + 1, 10);
    this.value += (value - this.value) / this.#count;
  }
}
