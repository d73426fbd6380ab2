import { awakePart } from "./awake.ts";
import type { Gauges } from "./gauges.ts";

/** Starvation stretches a time limit at most this much, so that a hang still ends on a crowded machine. */
const MOST_STRETCH = 3;

/**
 * Counts the time that a container was given, from gauges that it reads several times a second.
 * A long wait for a reading is suspension. Wanting a processor or memory and not getting it is starvation.
 */
export class Stopwatch {
  #lastAt: number;
  #last?: Gauges;
  #awakeMs = 0;
  /** The time in which any thread was runnable, and the processor time that those threads could have used. */
  #busyMs = 0;
  #wantedCpuMs = 0;
  #usedCpuMs = 0;
  #stalledMs = 0;

  constructor(now = performance.now()) {
    this.#lastAt = now;
  }

  observe(gauges: Gauges, now = performance.now()): void {
    const [last, ms] = [this.#last ?? gauges, now - this.#lastAt];
    const cpuMs = (gauges.cpuMs ?? 0) - (last.cpuMs ?? 0);
    const atOwnLimit = gauges.limitHits > last.limitHits;
    // A container can delay its own readings, by crowding the processors or thrashing in its memory.
    const awakeMs = atOwnLimit ? ms : Math.min(ms, Math.max(awakePart(ms), cpuMs / gauges.cores));
    this.#awakeMs += awakeMs;
    if (this.#last && gauges.cpuMs !== undefined) {
      this.#usedCpuMs += cpuMs;
      // Threads beyond the number of cores only wait for each other.
      this.#wantedCpuMs += awakeMs * Math.min(gauges.runnable, gauges.cores);
      if (gauges.runnable > 0) this.#busyMs += awakeMs;
    }
    if (gauges.runnable === 0 && gauges.blocked > 0 && !atOwnLimit) {
      this.#stalledMs += Math.min(awakeMs, gauges.machineStallMs - last.machineStallMs);
    }
    this.#last = gauges;
    this.#lastAt = now;
  }

  /** In milliseconds. */
  elapsed(now = performance.now()): number {
    const awakeMs = this.#awakeMs + awakePart(now - this.#lastAt);
    const denied = this.#wantedCpuMs > this.#usedCpuMs ? 1 - this.#usedCpuMs / this.#wantedCpuMs : 0;
    return Math.max(awakeMs - this.#busyMs * denied - this.#stalledMs, awakeMs / MOST_STRETCH);
  }
}
