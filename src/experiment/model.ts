import { z } from "zod";
import type { ModelDefaults } from "../formats/model.ts";
import { ModelConfig } from "../formats/model.ts";
import { count, price, text } from "./fields.ts";

export const MODEL_DEFAULTS: ModelDefaults = {
  provider: "openai",
  api: { openai: "responses" },
  max_output_tokens: 16_384,
};

const Prices = z
  .strictObject({
    input: price,
    cached_input: price.optional().describe("Defaults to the input price."),
    cache_write: price.optional().describe("Defaults to the input price."),
    output: price,
  })
  .describe("US dollars a million tokens.");

export const ModelSection = z.strictObject({
  provider: ModelConfig.shape.provider
    .optional()
    .describe("`foo` reads FOO_API_KEY and FOO_BASE_URL. Default: openai."),
  name: text,
  api: ModelConfig.shape.api.optional().describe("Default: responses for openai, otherwise chat."),
  reasoning_effort: text.nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  max_output_tokens: count.optional().describe("The cap on one reply, reasoning included."),
  prices: Prices.nullish(),
});

export type ModelSection = z.infer<typeof ModelSection>;

export function resolveModel(defaults: ModelDefaults, shared: ModelSection, ofArm: Partial<ModelSection>): ModelConfig {
  const { provider = defaults.provider, prices, ...model } = { ...shared, ...ofArm };
  return {
    provider,
    name: model.name,
    api: model.api ?? defaults.api[provider] ?? "chat",
    reasoning_effort: model.reasoning_effort ?? null,
    temperature: model.temperature ?? null,
    max_output_tokens: model.max_output_tokens ?? defaults.max_output_tokens,
    prices: prices ? { cached_input: prices.input, cache_write: prices.input, ...prices } : null,
  };
}
