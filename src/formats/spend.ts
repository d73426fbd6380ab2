import { z } from "zod";
import type { Usage } from "./calls.ts";
import type { JournalEvent } from "./journal.ts";
import type { Prices } from "./model.ts";

export function costOf(usage: Usage, prices: Prices): number {
  const newInput = Math.max(0, usage.input - usage.cached_input - usage.cache_write);
  const input =
    newInput * prices.input + usage.cached_input * prices.cached_input + usage.cache_write * prices.cache_write;
  return (input + usage.output * prices.output) / 1e6;
}

export function worstCostOf(input: number, output: number, prices: Prices): number {
  return (input * Math.max(prices.input, prices.cached_input, prices.cache_write) + output * prices.output) / 1e6;
}

export const Spend = z.object({
  confirmed: z.number(),
  /** The worst case of calls that were lost in flight, or answered without a usage count. */
  possibly_billed: z.number(),
  /** The worst case of the call that awaits its answer. */
  in_flight: z.number(),
  /** Calls with no prices, which the sums leave out. */
  unpriced_calls: z.int(),
});
export type Spend = z.infer<typeof Spend>;

export const NO_SPEND: Spend = { confirmed: 0, possibly_billed: 0, in_flight: 0, unpriced_calls: 0 };

/** A trial's spend once `event` has happened. Reduce a journal with it, from `NO_SPEND`. */
export function spendAfter(spend: Spend, event: JournalEvent): Spend {
  const answered = { ...spend, in_flight: 0 };
  const lost = { ...answered, possibly_billed: spend.possibly_billed + spend.in_flight };
  switch (event.type) {
    case "request":
      return {
        ...lost,
        in_flight: event.worst_cost ?? 0,
        unpriced_calls: spend.unpriced_calls + (event.worst_cost === null ? 1 : 0),
      };
    case "call":
      return event.cost === null ? lost : { ...answered, confirmed: spend.confirmed + event.cost };
    case "call_failed":
      return event.possibly_billed ? lost : answered;
    case "claim":
    case "fault":
    case "exit":
      return lost;
    default:
      return spend;
  }
}

export function sumSpend(spends: Iterable<Spend>): Spend {
  const sum = { ...NO_SPEND };
  for (const spend of spends) for (const key of Spend.keyof().options) sum[key] += spend[key];
  return sum;
}

/** The most that the calls can have cost: what counts against the budget. */
export function atMost({ confirmed, possibly_billed, in_flight }: Spend): number {
  return confirmed + possibly_billed + in_flight;
}
