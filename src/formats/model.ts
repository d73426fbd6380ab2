import { z } from "zod";

const dollars = z.number().nonnegative();

/** US dollars a million tokens. */
export const Prices = z.strictObject({ input: dollars, cached_input: dollars, cache_write: dollars, output: dollars });
export type Prices = z.infer<typeof Prices>;

export const ModelConfig = z.strictObject({
  /** The worker reads PROVIDER_API_KEY and PROVIDER_BASE_URL. */
  provider: z.string().regex(/^[a-z][a-z0-9_]*$/),
  name: z.string().min(1),
  api: z.enum(["responses", "chat"]),
  reasoning_effort: z.string().nullable(),
  temperature: z.number().nonnegative().nullable(),
  /** Every call has an output cap, so that its worst case can be reserved from the budget. */
  max_output_tokens: z.int().positive(),
  prices: Prices.nullable(),
});
export type ModelConfig = z.infer<typeof ModelConfig>;

/** What a model's keys mean where the experiment file leaves them out. A key that is absent means what it did in 0.1.0. */
export const ModelDefaults = ModelConfig.pick({ provider: true, max_output_tokens: true }).extend({
  /** By provider; any other has `chat`. */
  api: z.record(z.string(), ModelConfig.shape.api),
});
export type ModelDefaults = z.infer<typeof ModelDefaults>;
