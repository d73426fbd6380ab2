import { z } from "zod";
import { snakeCase, WRAPPERS, whyRefused } from "../formats/extra-body.ts";
import { isObject } from "../formats/json.ts";
import { ModelConfig, type ModelDefaults, type Prices } from "../formats/model.ts";
import { positiveInt, price, text } from "./fields.ts";
import { findSecret } from "./secrets.ts";

export const MODEL_DEFAULTS: ModelDefaults = {
  provider: "openai",
  api: { openai: "responses", anthropic: "messages" },
  max_output_tokens: 16_384,
  prices_by_model: true,
};

const MOST_TIERS = 10;
const LARGEST_EXTRA_BODY = 64 * 1024;
const DEEPEST_EXTRA_BODY = 16;

const WrittenRates = z.strictObject({
  input: price,
  cached_input: price.optional().describe("Defaults to the input price."),
  cache_write: price.optional().describe("Defaults to the input price."),
  output: price,
});

const WrittenPrices = WrittenRates.extend({
  tiers: z
    .array(WrittenRates.extend({ above: positiveInt.describe("Tokens of one call's input.") }))
    .max(MOST_TIERS)
    .nullish()
    .describe("A call with more input than `above` is billed whole at that tier's prices."),
}).describe("US dollars a million tokens.");

export const ModelSection = z.strictObject({
  provider: ModelConfig.shape.provider
    .optional()
    .describe("`foo` reads FOO_API_KEY and FOO_BASE_URL. Default: openai."),
  name: text,
  api: ModelConfig.shape.api
    .optional()
    .describe("Default: responses for openai, messages for anthropic, otherwise chat."),
  reasoning_effort: text.nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  max_output_tokens: positiveInt.optional().describe("The cap on one reply, reasoning included."),
  prices: WrittenPrices.nullish(),
  extra_body: z
    .record(z.string(), z.unknown())
    .nullish()
    .describe("Merged into every request, such as { top_p: 0.95 }."),
});

export type ModelSection = z.infer<typeof ModelSection>;

export function resolveModel(defaults: ModelDefaults, shared: ModelSection, ofArm: Partial<ModelSection>): ModelConfig {
  const { provider = defaults.provider, api, extra_body, ...model } = { ...shared, ...ofArm };
  const isSameProvider = provider === (shared.provider ?? defaults.provider);
  const hasOwnPrices = defaults.prices_by_model && !(isSameProvider && model.name === shared.name);
  const { prices } = hasOwnPrices ? ofArm : model;
  return {
    provider,
    name: model.name,
    api: api ?? (Object.hasOwn(defaults.api, provider) ? defaults.api[provider] : undefined) ?? "chat",
    reasoning_effort: model.reasoning_effort ?? null,
    temperature: model.temperature ?? null,
    max_output_tokens: model.max_output_tokens ?? defaults.max_output_tokens,
    prices: prices ? resolvePrices(prices) : null,
    ...(Object.keys(extra_body ?? {}).length > 0 && { extra_body: extra_body as ModelConfig["extra_body"] }),
  };
}

function resolvePrices({ tiers, ...base }: z.infer<typeof WrittenPrices>): Prices {
  const filled = <Rates extends z.infer<typeof WrittenRates>>(rates: Rates) => ({
    cached_input: rates.input,
    cache_write: rates.input,
    ...rates,
  });
  const rising = (tiers ?? []).map(filled).toSorted((a, b) => a.above - b.above);
  return { ...filled(base), ...(rising.length > 0 && { tiers: rising }) };
}

/** A key of the model's section, and what is wrong with it. */
interface ModelFlaw {
  path: [string, ...string[]];
  problem: string;
}

export function checkModelSection(model: ModelConfig, defaults: ModelDefaults = MODEL_DEFAULTS): ModelFlaw | undefined {
  const starts = (model.prices?.tiers ?? []).map(({ above }) => above);
  if (new Set(starts).size < starts.length)
    return { path: ["prices", "tiers"], problem: "holds two tiers with the same `above`. Keep one" };
  // A plan that was registered before swetrial had the Messages API stays valid.
  const couldUseMessages = defaults.api.anthropic === "messages";
  if (couldUseMessages && model.provider === "anthropic" && model.api === "chat" && model.reasoning_effort !== null) {
    return { path: ["api"], problem: "is chat, on which Anthropic ignores reasoning_effort. Use messages" };
  }
  const extra = model.extra_body ?? {};
  const flaw = flawIn(extra, [], model);
  if (flaw) return flaw;
  const json = JSON.stringify(extra);
  if (json.length > LARGEST_EXTRA_BODY) return { path: ["extra_body"], problem: "is larger than 64 KB" };
  const secret = findSecret(json);
  if (secret) return { path: ["extra_body"], problem: `holds ${secret.what}, and the plan is published. Remove it` };
  return undefined;
}

/** Keys of a request that swetrial sets itself, each with the setting to use instead, if there is one. */
const OURS: [RegExp, instead: string][] = [
  [/^model$/, "model.name"],
  [/^temperature$/, "model.temperature"],
  [/^(reasoning_effort|output_config\.effort)$/, "model.reasoning_effort"],
  [
    /(^|\.)(max_(completion_|output_|new_)?tokens|n_predict|num_predict|max_gen_len|max_length)$/,
    "model.max_output_tokens",
  ],
  [/^(system|instructions)$/, "instructions"],
  [/(^|\.)tools$|^(functions|function_call|tool_choice|tool_config)$/, "the arm's tools"],
  [/^(truncation|truncate_prompt_tokens|transforms|context_management)$/, "the arm's context"],
  [/^(messages|input|stream|stream_options|store|include|prompt_cache_key|prompt_cache_options)$/, ""],
  [/^(cache_control|cache_control_injection_points|response_format|output_format|(text|output_config)\.format)$/, ""],
];
/** These hold keys of ours, so they can be added to and not replaced. */
const SHARED_OBJECTS = ["reasoning", "output_config"];
const WRAPPED = new RegExp(`^((${WRAPPERS.join("|")})\\.)+`);

function flawIn(value: unknown, path: string[], model: ModelConfig): ModelFlaw | undefined {
  const at = (problem: string, ...last: string[]): ModelFlaw => ({ path: ["extra_body", ...path, ...last], problem });
  if (path.length > DEEPEST_EXTRA_BODY) return at(`is nested more than ${DEEPEST_EXTRA_BODY} deep`);
  if (typeof value === "number" && !Number.isFinite(value)) return at("is not a number that JSON can hold");
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, inner] of Object.entries(value)) {
    const name = [...path, key].map(snakeCase).join(".").replace(WRAPPED, "");
    const problem = whyOurs(name, inner, model) ?? whyRefused(key, inner, { nested: name.includes(".") });
    const flaw = problem ? at(`cannot be set: it ${problem}`, key) : flawIn(inner, [...path, key], model);
    if (flaw) return flaw;
  }
  return undefined;
}

function whyOurs(name: string, value: unknown, model: ModelConfig): string | undefined {
  const hasEffort = model.reasoning_effort !== null;
  if (SHARED_OBJECTS.includes(name) && !isObject(value)) return "would replace the reasoning settings. Give it keys";
  if (name === "reasoning.effort" && (hasEffort || model.api === "responses"))
    return "is swetrial's to set. Use model.reasoning_effort";
  // A budget for thinking lies within the output cap.
  if (/^(reasoning|thinking)\./.test(name)) return undefined;
  const instead = OURS.find(([pattern]) => pattern.test(name))?.[1];
  if (instead === undefined) return undefined;
  return instead
    ? `is swetrial's to set. Use ${instead}`
    : "is swetrial's to set, as the budget or the agent depends on it";
}
