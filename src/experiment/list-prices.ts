import type { ModelPrice } from "@pydantic/genai-prices";
import type { ModelConfig, Prices, Rates } from "../formats/model.ts";

// List prices are only ever suggested. Sources disagree, so the plan's own figures are the ones that count.

export const PRICE_LIST = "@pydantic/genai-prices";

/** The prices that the installed list gives for a model at its provider, with no look-up online. */
export async function listPrices({ provider, name }: Pick<ModelConfig, "provider" | "name">): Promise<Prices | null> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  // A provider with cheap hours is taken at midday, when it has none.
  const timestamp = new Date(new Date().setUTCHours(12, 0, 0, 0));
  const listed = calcPrice({ input_tokens: 1 }, name, { providerId: provider, timestamp })?.model_price;
  if (listed?.input_mtok === undefined || listed.output_mtok === undefined) return null;
  const tiered = [listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok];
  const starts = tiered.flatMap((one) => (typeof one === "object" ? one.tiers.map(({ start }) => start) : []));
  const tiers = [...new Set(starts)].sort((a, b) => a - b).map((above) => ({ above, ...ratesAt(listed, above + 1) }));
  return { ...ratesAt(listed, 0), ...(tiers.length > 0 && { tiers }) };
}

function ratesAt(listed: ModelPrice, tokens: number): Rates {
  const at = (price: ModelPrice[string]) =>
    typeof price === "object" ? (price.tiers.findLast(({ start }) => tokens > start)?.price ?? price.base) : price;
  const input = at(listed.input_mtok) ?? 0;
  return {
    input,
    cached_input: at(listed.cache_read_mtok) ?? input,
    cache_write: at(listed.cache_write_mtok) ?? input,
    output: at(listed.output_mtok) ?? 0,
  };
}

/** Prices as an experiment file has them, on one line. */
export function pricesAsYaml(prices: Prices): string {
  return JSON.stringify(prices).replaceAll('"', "").replace(/[:,{]/g, "$& ").replaceAll("}", " }");
}
