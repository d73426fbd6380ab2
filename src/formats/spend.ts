import { z } from "zod";
import type { Usage } from "./calls.ts";
import type { EventOf, JournalEvent } from "./journal.ts";
import type { Prices, Rates } from "./model.ts";

/** The cost of one call. A sum of calls has no tier, so price it only under a table without tiers. */
export function costOf(usage: Usage, prices: Prices): number {
  const rates = prices.tiers?.findLast(({ above }) => usage.input > above) ?? prices;
  const newInput = Math.max(0, usage.input - usage.cached_input - usage.cache_write);
  const input =
    newInput * rates.input + usage.cached_input * rates.cached_input + usage.cache_write * rates.cache_write;
  return (input + usage.output * rates.output) / 1e6;
}

/** The most that a call with at most these tokens can cost, in any tier that it can reach. */
export function worstCostOf(input: number, output: number, prices: Prices): number {
  const reachable = [prices, ...(prices.tiers ?? []).filter(({ above }) => input > above)];
  const worst = (rates: Rates) =>
    input * Math.max(rates.input, rates.cached_input, rates.cache_write) + output * rates.output;
  return Math.max(...reachable.map(worst)) / 1e6;
}

/** An event that ends a request. */
type Answered = EventOf<"call" | "call_failed" | "probe">;

export function isAnswered(event: JournalEvent): event is Answered {
  return event.type === "call" || event.type === "call_failed" || event.type === "probe";
}

/** The `cost` that an event has under `prices`; null where it is unknown. */
export function costDue(event: { usage?: Usage | null; unreadable?: string }, prices: Prices | null): number | null {
  if (!prices) return null;
  if (event.usage) return costOf(event.usage, prices);
  return event.unreadable === undefined ? null : 0;
}

/** What a call counts against `cost_per_task`, which must hold on a server that reports no usage too. */
export function costOrGuess(
  { cost, estimate, reply }: Pick<EventOf<"call">, "cost" | "estimate" | "reply">,
  prices: Prices | null,
): number {
  if (cost !== null || !prices) return cost ?? 0;
  const output = Math.ceil(JSON.stringify(reply).length / 4);
  return costOf({ input: estimate, cached_input: 0, cache_write: 0, output, reasoning: 0 }, prices);
}

export const Spend = z.object({
  confirmed: z.number(),
  /** The worst case of calls that were lost in flight, or answered without a usage count. */
  possibly_billed: z.number(),
  /** The worst case of the calls that await their answers. */
  in_flight: z.number(),
  /** Calls with no prices, which the sums leave out. */
  unpriced_calls: z.int(),
});
export type Spend = z.infer<typeof Spend>;

export const NO_SPEND: Spend = { confirmed: 0, possibly_billed: 0, in_flight: 0, unpriced_calls: 0 };

/** A trial's spend once `event` has happened. Reduce a journal with it, from `NO_SPEND`. */
export function spendAfter(spend: Spend, event: JournalEvent): Spend {
  if (event.type === "request") {
    // Version 1 had one call at a time and no ids, so there a new request means that the last one was lost.
    const before = event.id === undefined ? settle(spend, spend.in_flight, "lost") : spend;
    const unpriced_calls = spend.unpriced_calls + (event.worst_cost === null ? 1 : 0);
    return { ...before, in_flight: before.in_flight + (event.worst_cost ?? 0), unpriced_calls };
  }
  if (isAnswered(event)) {
    const mayBeBilled = event.type !== "call_failed" || event.possibly_billed;
    return settle(spend, event.reserved ?? spend.in_flight, event.cost ?? (mayBeBilled ? "lost" : 0));
  }
  if (event.type === "restart" && event.lost) return sumSpend([spend, { ...NO_SPEND, ...event.lost }]);
  const givenUp = event.type === "claim" || event.type === "fault" || event.type === "exit";
  return givenUp ? settle(spend, spend.in_flight, "lost") : spend;
}

/** What adding and subtracting dollars can leave behind. */
const ROUNDING = 1e-12;

/** Frees what a call had reserved, and counts its cost. Where that is "lost", all that it reserved may have been billed. */
function settle(spend: Spend, reserved: number, cost: number | "lost"): Spend {
  // An answer that comes after its call was given up has nothing left to free.
  const freed = Math.min(reserved, spend.in_flight);
  const left = spend.in_flight - freed;
  const settled = { ...spend, in_flight: left < ROUNDING ? 0 : left };
  return cost === "lost"
    ? { ...settled, possibly_billed: spend.possibly_billed + freed }
    : { ...settled, confirmed: spend.confirmed + cost };
}

export function sumSpend(spends: Iterable<Spend>): Spend {
  const sum = { ...NO_SPEND };
  const keys = Object.keys(sum) as (keyof Spend)[];
  for (const spend of spends) for (const key of keys) sum[key] += spend[key];
  return sum;
}

/** The most that the calls can have cost: what counts against the budget. */
export function atMost({ confirmed, possibly_billed, in_flight }: Spend): number {
  return confirmed + possibly_billed + in_flight;
}
