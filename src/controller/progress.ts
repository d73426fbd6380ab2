import { stripVTControlCharacters } from "node:util";
import { createLogUpdate } from "log-update";
import { dollars } from "../plan/dollars.ts";
import type { Spend } from "../protocol/spend.ts";

export interface Tally {
  total: number;
  done: number;
  running: number;
  retrying: number;
  missing: number;
  spend: Spend;
}

const PLAIN_EVERY_MS = 15_000;

/** Progress on standard error: a live line on a terminal, and plain lines elsewhere. */
export class Progress implements Disposable {
  readonly #live = process.stderr.isTTY ? createLogUpdate(process.stderr) : undefined;
  #start?: { at: number; done: number };
  #printed = { at: 0, line: "" };
  #line = "";

  note(text: string): void {
    const line = stripVTControlCharacters(text).replace(/\p{Cc}+/gu, " ");
    this.#live?.clear();
    console.error(line);
    this.#live?.(this.#line);
  }

  show(tally: Tally): void {
    const now = Date.now();
    this.#start ??= { at: now, done: tally.done };
    const [done, left] = [tally.done - this.#start.done, tally.total - tally.done - tally.missing];
    this.#line = [
      `${tally.done}/${tally.total} done`,
      `${tally.running} running${tally.retrying > 0 ? ` (${tally.retrying} waiting to retry a call)` : ""}`,
      ...(tally.missing > 0 ? [`${tally.missing} missing`] : []),
      describeSpend(tally.running > 0 ? { ...tally.spend, in_flight: 0 } : tally.spend),
      ...(done > 0 && left > 0 ? [`about ${duration(((now - this.#start.at) / done) * left)} left`] : []),
    ].join(", ");
    if (this.#live) this.#live(this.#line);
    else if (now - this.#printed.at >= PLAIN_EVERY_MS) this.#print();
  }

  [Symbol.dispose](): void {
    if (this.#live) this.#live.done();
    else if (this.#line !== this.#printed.line) this.#print();
  }

  #print(): void {
    console.error(this.#line);
    this.#printed = { at: Date.now(), line: this.#line };
  }
}

export function describeSpend({ confirmed, possibly_billed, in_flight, unpriced_calls }: Spend): string {
  if (unpriced_calls > 0) return `spend unknown (${unpriced_calls} calls have no price)`;
  const doubtful = possibly_billed + in_flight;
  return `${dollars(confirmed)} spent${doubtful > 1e-9 ? ` and up to ${dollars(doubtful)} possibly billed` : ""}`;
}

function duration(ms: number): string {
  if (ms < 90_000) return `${Math.ceil(ms / 1000)} s`;
  return ms < 90 * 60_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}
