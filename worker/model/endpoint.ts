import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages/messages";
import type { ModelConfig } from "../../src/formats/model.ts";
import { accessTo } from "./access.ts";
import type { Body } from "./api.ts";
import { fetchFor, LONGEST_CALL_MS } from "./http.ts";

/** A shorter key is a placeholder such as `test`, which a model may write for reasons of its own. */
const SHORTEST_REAL_KEY = 16;
const PAGE_TIMEOUT_MS = 30_000;

interface Sending {
  signal?: AbortSignal;
  headers?: Record<string, string>;
}

/** The calls that we make through a provider's SDK. An answer other than 200 rejects, caused by an `HttpFailure`. */
interface Client {
  post(body: Body, sending: Sending): Promise<Response>;
  /** `path` follows `/v1`, or is a whole address. */
  get(path: string): Promise<unknown>;
}

export interface Endpoint extends Client {
  /** The start of the environment variables' names. */
  prefix: string;
  /** The address without its path, which may hold a secret. */
  origin: string;
  /** The address without `/v1`. */
  root: string;
  redactError(text: string): string;
  redactReply(text: string): string;
}

/** Throws `Pause` at once where the environment lacks the key or the address. The SDK is loaded by the first call. */
export function endpointOf(model: Pick<ModelConfig, "provider" | "api">): Endpoint {
  const { prefix, key, address, origin } = accessTo(model.provider);
  const root = address.replace(/(\/v1)?\/*$/, "");
  const spellings = [key, JSON.stringify(key).slice(1, -1).replaceAll("/", "\\/"), encodeURIComponent(key)];
  const redact = (text: string) => spellings.reduce((rest, spelling) => rest.replaceAll(spelling, "[key]"), text);
  const options = {
    apiKey: key,
    maxRetries: 0,
    timeout: LONGEST_CALL_MS,
    logLevel: "off",
    fetch: fetchFor(origin),
  } as const;

  const headersFor = (maker: string) =>
    maker === prefix ? {} : { ...withoutCustomHeaders(maker), authorization: `Bearer ${key}` };

  async function anthropic(): Promise<Client> {
    const { Anthropic } = await import("@anthropic-ai/sdk/client");
    // The SDK sends the key as a bearer's. Servers that follow the earlier API look for it in its own header.
    const defaultHeaders = { ...headersFor("ANTHROPIC"), "x-api-key": key };
    const sdk = new Anthropic({ ...options, baseURL: root, authToken: null, defaultHeaders, openTelemetry: false });
    return {
      post: (body, sending) => sdk.messages.create(body as unknown as MessageCreateParams, sending).asResponse(),
      get: (path) => sdk.get(path.startsWith("/") ? `/v1${path}` : path, { timeout: PAGE_TIMEOUT_MS }),
    };
  }

  async function openAi(): Promise<Client> {
    const { OpenAI } = await import("openai/client");
    const account = model.provider === "openai" ? {} : { organization: null, project: null };
    const sdk = new OpenAI({
      ...options,
      ...account,
      defaultHeaders: headersFor("OPENAI"),
      baseURL: model.provider === "anthropic" ? `${root}/v1` : address,
    });
    const path = model.api === "chat" ? "/chat/completions" : "/responses";
    return {
      post: (body, sending) => sdk.post(path, { body, ...sending }).asResponse(),
      get: (page) => sdk.get(page, { timeout: PAGE_TIMEOUT_MS }),
    };
  }

  let loaded: Promise<Client> | undefined;
  const client = () => {
    loaded ??= model.api === "messages" ? anthropic() : openAi();
    return loaded;
  };
  return {
    prefix,
    origin,
    root,
    post: async (body, sending) => (await client()).post(body, sending),
    get: async (path) => (await client()).get(path),
    redactError: redact,
    redactReply: key.length < SHORTEST_REAL_KEY ? String : redact,
  };
}

/** Each SDK adds the headers in a variable of its maker's. They may hold a credential, so no other provider gets them. */
function withoutCustomHeaders(maker: string): Record<string, null> {
  const lines = process.env[`${maker}_CUSTOM_HEADERS`]?.split("\n") ?? [];
  const names = lines.flatMap((line) => /^\s*([\w-]+)\s*:/.exec(line)?.[1] ?? []);
  return Object.fromEntries(names.map((name) => [name, null]));
}
