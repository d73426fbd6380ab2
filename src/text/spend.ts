import type { Spend } from "../formats/spend.ts";
import { dollars } from "./figures.ts";

export function describeSpend({ confirmed, possibly_billed, in_flight, unpriced_calls }: Spend): string {
  if (unpriced_calls > 0) return `spend unknown (${unpriced_calls} calls have no price)`;
  const doubtful = possibly_billed + in_flight;
  return `${dollars(confirmed)} spent${doubtful > 1e-9 ? ` and up to ${dollars(doubtful)} possibly billed` : ""}`;
}
