import { z } from "zod";
import { Pause } from "../../src/formats/errors.ts";
import type { ModelConfig } from "../../src/formats/model.ts";
import { type Endpoint, endpointOf } from "./endpoint.ts";
import { errorFor } from "./explain.ts";
import { classify } from "./failure.ts";

const size = z.int().positive().optional().catch(undefined);
const part = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional().catch(undefined);

const Listed = z.object({
  id: z.string(),
  owned_by: z.unknown().optional(),
  max_model_len: size,
  context_length: size,
  context_window: size,
  max_context_length: size,
  top_provider: part({ context_length: size }),
  meta: part({ n_ctx: size }),
});
type Listed = z.infer<typeof Listed>;
const Listing = z.object({ data: z.array(Listed), has_more: z.unknown().optional() });
const LlamaProps = z.object({ default_generation_settings: part({ n_ctx: size }) });
const LiteLlmInfo = z.object({
  data: z.array(z.object({ model_name: z.string(), model_info: part({ max_input_tokens: size }) })),
});

/**
 * Checks the key, the address and the model's name with no paid call, and throws `Pause` with the fix.
 * `listed` is false where the server has no whole list of models, so that only a real call can check the name.
 */
export async function checkModel(config: ModelConfig) {
  const endpoint = endpointOf(config);
  const { data: models, has_more } = (await get(endpoint, config, "/models", Listing)) ?? {};
  const model = find(models, config.name);
  if (models && !model && !has_more) {
    const names = models.slice(0, 5).map(({ id }) => id);
    throw new Pause(`${endpoint.origin} does not list ${config.name}. Check model.name; it has ${names.join(", ")}.`);
  }
  return { address: endpoint.origin, listed: Boolean(model), window: await windowOf(endpoint, config, model) };
}

/** The model's context window as its server gives it, or null where it gives none. */
export async function discoverWindow(config: ModelConfig): Promise<number | null> {
  const endpoint = endpointOf(config);
  const listing = await get(endpoint, config, "/models", Listing);
  return windowOf(endpoint, config, find(listing?.data, config.name));
}

/** llama.cpp answers to any name. */
function find(models: Listed[] | undefined, name: string): Listed | undefined {
  const named = models?.find(({ id }) => id === name || id === `models/${name}`);
  return named ?? (models?.length === 1 && models[0]?.owned_by === "llamacpp" ? models[0] : undefined);
}

async function windowOf(endpoint: Endpoint, config: ModelConfig, model: Listed | undefined): Promise<number | null> {
  if (!model) return null;
  const { max_model_len, context_length, context_window, max_context_length, top_provider, meta } = model;
  const given = max_model_len ?? context_length ?? context_window ?? max_context_length ?? meta?.n_ctx;
  if (given) return Math.min(given, top_provider?.context_length ?? given);
  const { root } = endpoint;
  if (model.owned_by === "llamacpp") {
    return (await get(endpoint, config, `${root}/props`, LlamaProps))?.default_generation_settings?.n_ctx ?? null;
  }
  const info = await get(endpoint, config, `${root}/model/info`, LiteLlmInfo);
  return info?.data.find((entry) => entry.model_name === config.name)?.model_info?.max_input_tokens ?? null;
}

/** Undefined where the server has no such page for this key. A passing fault throws, lest it be pinned as no window. */
async function get<Page>(endpoint: Endpoint, config: ModelConfig, path: string, page: z.ZodType<Page>) {
  try {
    return page.safeParse(await endpoint.get(path)).data;
  } catch (error) {
    const failure = classify(error);
    const absent = ["address", "refusal"].includes(failure.kind) || [403, 501].includes(failure.status ?? 0);
    if (absent || (failure.kind === "key" && path !== "/models")) return undefined;
    // One 429 is no reason to pause a run: the trial's next attempt asks again.
    throw errorFor(failure.kind === "rate_limit" ? { ...failure, kind: "transient" } : failure, endpoint, config.name);
  }
}
