import { z } from "zod";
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
  max_input_tokens: size,
  top_provider: part({ context_length: size }),
  meta: part({ n_ctx: size }),
});
type Listed = z.infer<typeof Listed>;
const Listing = z.object({ data: z.array(Listed) });
const LlamaProps = z.object({ default_generation_settings: part({ n_ctx: size }) });
const LiteLlmInfo = z.object({
  data: z.array(z.object({ model_name: z.string(), model_info: part({ max_input_tokens: size }) })),
});

/** The model's context window as its server gives it, or null where it gives none. */
export async function discoverWindow(config: ModelConfig): Promise<number | null> {
  return (await describeModel(config)).window;
}

/** What the server says with no paid call. Its list need not be whole, so only a real call can check a name. */
export async function describeModel(config: ModelConfig): Promise<{ names: string[]; window: number | null }> {
  const endpoint = endpointOf(config);
  const models = (await get(endpoint, config, "/models", Listing))?.data ?? [];
  // Anthropic's list has pages and no aliases, and it answers for one name.
  const asked = () => get(endpoint, config, `/models/${encodeURIComponent(config.name)}`, Listed);
  const model = find(models, config.name) ?? (config.api === "messages" ? await asked() : undefined);
  return { names: models.map(({ id }) => id), window: model ? await windowOf(endpoint, config, model) : null };
}

/** llama.cpp answers to any name. */
function find(models: Listed[], name: string): Listed | undefined {
  const named = models.find(({ id }) => id === name || id === `models/${name}`);
  return named ?? (models.length === 1 && models[0]?.owned_by === "llamacpp" ? models[0] : undefined);
}

async function windowOf(endpoint: Endpoint, config: ModelConfig, model: Listed): Promise<number | null> {
  const { max_model_len, context_length, context_window, max_context_length, max_input_tokens } = model;
  const given =
    max_model_len ?? context_length ?? context_window ?? max_context_length ?? max_input_tokens ?? model.meta?.n_ctx;
  if (given) return Math.min(given, model.top_provider?.context_length ?? given);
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
    const isNoPage = failure.status === 200 || failure.status === 501 || ["address", "refusal"].includes(failure.kind);
    if (isNoPage) return undefined;
    if (failure.kind === "key" && (path !== "/models" || (await takesKey(endpoint)))) return undefined;
    // One 429 is no reason to pause a run: the trial's next attempt asks again.
    throw errorFor(failure.kind === "rate_limit" ? { ...failure, kind: "transient" } : failure, endpoint, config.name);
  }
}

/** Some servers refuse a good key for their list alone. A request with nothing in it costs nothing, and tells. */
async function takesKey(endpoint: Endpoint): Promise<boolean> {
  return endpoint.post({}, {}).then(
    (response) => response.text().then(() => true),
    (error) => classify(error).kind !== "key",
  );
}
