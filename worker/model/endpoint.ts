import type { ModelConfig } from "../../src/formats/model.ts";
import { accessTo } from "./access.ts";

// Requests go through the SDK of the API's maker, for its headers and its variables. The SDKs' retries are off, and
// their typed methods are not used: those print warnings, and move keys out of an outside agent's request.

export const LONGEST_CALL_MS = 60 * 60_000;
const PAGE_TIMEOUT_MS = 30_000;
/** The SDK would ask for 2026-10-21, which no longer has `temperature`, `top_p` or `top_k`. */
const ANTHROPIC_VERSION = "2023-06-01";
/** A shorter key is a placeholder such as `test`, which a model may write for reasons of its own. */
const SHORTEST_REAL_KEY = 16;

/** An answer other than 200 rejects, with an `HttpFailure` as its cause. */
export interface SdkClient {
  /** Calls the model with a body of JSON. */
  post(json: string, signal: AbortSignal, headers?: Record<string, string>): Promise<Response>;
  /** `path` follows `/v1`, or is a whole address. */
  get(path: string): Promise<Response>;
}

/** One provider's server, with the key for it. */
export interface Endpoint {
  /** The start of the environment variables' names. */
  prefix: string;
  /** The address without its path, which may hold a secret. */
  origin: string;
  /** The address without `/v1`. */
  root: string;
  /** The first use loads the SDK. */
  client(): Promise<SdkClient>;
  redactError(text: string): string;
  redactReply(text: string): string;
}

/** Throws `Pause` where the environment lacks the key or the address. */
export function endpointOf({ provider, api }: Pick<ModelConfig, "provider" | "api">): Endpoint {
  const { prefix, key, address, origin } = accessTo(provider);
  const root = address.replace(/(\/v1)?\/*$/, "");
  const spellings = [key, JSON.stringify(key).slice(1, -1).replaceAll("/", "\\/"), encodeURIComponent(key)];
  const redact = (text: string) => spellings.reduce((rest, spelling) => rest.replaceAll(spelling, "[key]"), text);

  async function optionsFor(maker: string) {
    const { fetchFor } = await import("./http.ts");
    const fetch = fetchFor(origin);
    const defaultHeaders = maker === prefix ? {} : { ...withoutCustomHeaders(maker), authorization: `Bearer ${key}` };
    return { apiKey: key, maxRetries: 0, timeout: LONGEST_CALL_MS, logLevel: "off", fetch, defaultHeaders } as const;
  }

  async function anthropic(): Promise<SdkClient> {
    const [{ Anthropic }, options] = await Promise.all([import("@anthropic-ai/sdk/client"), optionsFor("ANTHROPIC")]);
    // The SDK sends the key as a bearer token. Servers that follow the earlier API look for it in its own header.
    const defaultHeaders = { ...options.defaultHeaders, "x-api-key": key, "anthropic-version": ANTHROPIC_VERSION };
    const sdk = new Anthropic({ ...options, baseURL: root, authToken: null, defaultHeaders, openTelemetry: false });
    return {
      post: (...request) => sdk.post("/v1/messages", asRequest(...request)).asResponse(),
      get: (path) => sdk.get(path.startsWith("/") ? `/v1${path}` : path, asPage()).asResponse(),
    };
  }

  async function openAi(): Promise<SdkClient> {
    const [{ OpenAI }, options] = await Promise.all([import("openai/client"), optionsFor("OPENAI")]);
    const account = provider === "openai" ? {} : { organization: null, project: null };
    const sdk = new OpenAI({ ...options, ...account, baseURL: provider === "anthropic" ? `${root}/v1` : address });
    const callPath = api === "chat" ? "/chat/completions" : "/responses";
    return {
      post: (...request) => sdk.post(callPath, asRequest(...request)).asResponse(),
      get: (path) => sdk.get(path, asPage()).asResponse(),
    };
  }

  let loaded: Promise<SdkClient> | undefined;
  function client(): Promise<SdkClient> {
    loaded ??= api === "messages" ? anthropic() : openAi();
    return loaded;
  }
  const redactReply = key.length < SHORTEST_REAL_KEY ? String : redact;
  return { prefix, origin, root, client, redactError: redact, redactReply };
}

function asRequest(body: string, signal: AbortSignal, headers?: Record<string, string>) {
  return { body, signal, headers: { ...headers, "content-type": "application/json" } };
}

/** For a request that no model works on. The SDKs' own `timeout` ends once the headers have come. */
export function asPage(): { signal: AbortSignal } {
  return { signal: AbortSignal.timeout(PAGE_TIMEOUT_MS) };
}

/** Each SDK adds the headers in a variable of its maker's. They may hold a credential, so no other provider gets them. */
function withoutCustomHeaders(maker: string): Record<string, null> {
  const lines = process.env[`${maker}_CUSTOM_HEADERS`]?.split("\n") ?? [];
  const names = lines.flatMap((line) => /^([^:]+):/.exec(line)?.[1]?.trim() ?? []);
  return Object.fromEntries(names.map((name) => [name, null]));
}
