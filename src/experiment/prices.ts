import type { Prices, Rates } from "../formats/model.ts";
import { thousands } from "../text/figures.ts";

/** US dollars a million tokens, with each tier. */
export function describePrices(prices: Prices): string {
  const tiers = (prices.tiers ?? []).map((tier) => `above ${thousands(tier.above)} tokens: ${describeRates(tier)}`);
  return [describeRates(prices), ...tiers].join("; ");
}

function describeRates({ input, cached_input, cache_write, output }: Rates): string {
  return `input $${input}, cached $${cached_input}, cache write $${cache_write}, output $${output}`;
}
