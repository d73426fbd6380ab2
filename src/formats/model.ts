import { z } from "zod";

const dollars = z.number().nonnegative();

/** US dollars a million tokens. */
export const Rates = z.strictObject({ input: dollars, cached_input: dollars, cache_write: dollars, output: dollars });
export type Rates = z.infer<typeof Rates>;

export const Prices = Rates.extend({
  /** In rising order. A call whose input is `above` so many tokens is billed whole at that tier's rates. */
  tiers: z.array(Rates.extend({ above: z.int().positive() })).optional(),
});
export type Prices = z.infer<typeof Prices>;

export const ApiName = z.enum(["responses", "chat", "messages"]);
export type ApiName = z.infer<typeof ApiName>;

export const ModelConfig = z.strictObject({
  /** The worker reads PROVIDER_API_KEY and PROVIDER_BASE_URL. */
  provider: z.string().regex(/^[a-z][a-z0-9_]*$/),
  name: z.string().min(1),
  api: ApiName,
  reasoning_effort: z.string().nullable(),
  temperature: z.number().nonnegative().nullable(),
  /** Every call has an output cap, so that its worst case can be reserved from the budget. */
  max_output_tokens: z.int().positive(),
  prices: Prices.nullable(),
  /** Merged into every request. */
  extra_body: z.record(z.string(), z.json()).optional(),
});
export type ModelConfig = z.infer<typeof ModelConfig>;

/** What a model's keys mean where the experiment file leaves them out. A key that is absent means what it did in 0.1.0. */
export const ModelDefaults = ModelConfig.pick({ provider: true, max_output_tokens: true }).extend({
  /** By provider; any other has `chat`. */
  api: z.record(z.string(), ApiName),
  /** An arm that names another model does not take the shared section's prices. */
  prices_by_model: z.literal(true).optional(),
});
export type ModelDefaults = z.infer<typeof ModelDefaults>;
