import { z } from "zod";
import { parseJson } from "../../src/formats/json.ts";
import type { ModelConfig } from "../../src/formats/model.ts";
import { asPage, type Endpoint, endpointOf, type SdkClient } from "./endpoint.ts";
import { errorFor } from "./explain.ts";
import { classify } from "./failure.ts";

const size = z.int().positive().optional().catch(undefined);
const part = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional().catch(undefined);

const ListedModel = z.object({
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
type ListedModel = z.infer<typeof ListedModel>;
const Listing = z.object({ data: z.array(ListedModel) });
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
  const asked = () => get(endpoint, config, `/models/${encodeURIComponent(config.name)}`, ListedModel);
  const model = find(models, config.name) ?? (config.api === "messages" ? await asked() : undefined);
  return { names: models.map(({ id }) => id), window: model ? await windowOf(endpoint, config, model) : null };
}

/** llama.cpp answers to any name. */
function find(models: ListedModel[], name: string): ListedModel | undefined {
  const named = models.find(({ id }) => id === name || id === `models/${name}`);
  return named ?? (models.length === 1 && models[0]?.owned_by === "llamacpp" ? models[0] : undefined);
}

async function windowOf(endpoint: Endpoint, config: ModelConfig, model: ListedModel): Promise<number | null> {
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

/** Undefined where the server has no such page for this key. A passing fault throws, or "no window" would be pinned. */
async function get<Page>(endpoint: Endpoint, config: ModelConfig, path: string, page: z.ZodType<Page>) {
  const client = await endpoint.client();
  try {
    const text = await (await client.get(path)).text();
    return page.safeParse(parseJson(text)).data;
  } catch (error) {
    const failure = classify(error);
    const isNoPage = failure.status === 501 || ["address", "refusal"].includes(failure.kind);
    if (isNoPage) return undefined;
    if (failure.kind === "key" && (path !== "/models" || (await takesKey(client)))) return undefined;
    // One 429 is no reason to pause a run: the trial's next attempt asks again.
    throw errorFor(failure.kind === "rate_limit" ? { ...failure, kind: "transient" } : failure, endpoint, config.name);
  }
}

/** Some servers refuse a good key for their list alone. An empty call costs nothing, and shows whether the key works. */
async function takesKey(client: SdkClient): Promise<boolean> {
  return client.post("{}", asPage().signal).then(
    (response) => response.text().then(() => true),
    (error) => classify(error).kind !== "key",
  );
}
