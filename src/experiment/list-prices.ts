import type { ModelPrice } from "@pydantic/genai-prices";
import { hashValue } from "../formats/hash.ts";
import type { ModelConfig, Prices, Rates } from "../formats/model.ts";

// List prices are only ever suggested. Sources disagree, so the plan's own figures are the ones that count.

export const PRICE_LIST = "@pydantic/genai-prices";

/** The prices that the installed list gives for a model at its provider, with no look-up online. */
export async function listPrices({ provider, name }: Pick<ModelConfig, "provider" | "name">): Promise<Prices | null> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  // Some providers have cheap hours. Midday is outside them.
  const timestamp = new Date(new Date().setUTCHours(12, 0, 0, 0));
  const listed = calcPrice({ input_tokens: 1 }, name, { providerId: provider, timestamp })?.model_price;
  if (listed?.input_mtok === undefined || listed.output_mtok === undefined) return null;
  const tiered = [listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok];
  const starts = tiered.flatMap((one) => (typeof one === "object" ? one.tiers.map(({ start }) => start) : []));
  const tiers = [...new Set(starts)].sort((a, b) => a - b).map((above) => ({ above, ...ratesAt(listed, above + 1) }));
  return { ...ratesAt(listed, 0), ...(tiers.length > 0 && { tiers }) };
}

/** Where a plan's prices are not the list's. Undefined where they are, or the list does not know the model. */
export async function priceDifference(model: ModelConfig): Promise<string | undefined> {
  const listed = await listPrices(model);
  if (!listed || hashValue(listed) === hashValue(model.prices)) return undefined;
  const planned = model.prices ? pricesAsYaml(model.prices) : "no prices";
  return `The plan has ${planned} for ${model.name}, and ${PRICE_LIST} lists ${pricesAsYaml(listed)}. Only the plan's count: check your provider's.`;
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
  const keys = ["above", "input", "cached_input", "cache_write", "output", "tiers"];
  return JSON.stringify(prices, keys).replaceAll('"', "").replace(/[:,{]/g, "$& ").replaceAll("}", " }");
}
