import OpenAI from "openai";
import { Agent, request } from "undici";
import { accessTo } from "./access.ts";
import { HttpFailure } from "./failure.ts";

const LARGEST_REPLY_BYTES = 16 * 1024 * 1024;
const DEEPEST_REPLY = 64;
const LONGEST_CALL_MS = 60 * 60_000;
/** A shorter key is a placeholder such as `test`, which a model may write for reasons of its own. */
const SHORTEST_REAL_KEY = 16;

// Node's own fetch gives up after five minutes, which a reasoning model can exceed.
const dispatcher = new Agent({
  headersTimeout: LONGEST_CALL_MS,
  bodyTimeout: LONGEST_CALL_MS / 6,
  maxResponseSize: LARGEST_REPLY_BYTES,
});

export interface Endpoint {
  client: OpenAI;
  /** The start of the environment variables' names. */
  prefix: string;
  /** The address without its path, which may hold a secret. */
  origin: string;
  redact(text: string): string;
}

export function endpointOf(provider: string): Endpoint {
  const { prefix, key, address, origin } = accessTo(provider);
  const spellings = [key, JSON.stringify(key).slice(1, -1).replaceAll("/", "\\/"), encodeURIComponent(key)];
  const redact = (text: string) => spellings.reduce((rest, spelling) => rest.replaceAll(spelling, "[key]"), text);
  const client = new OpenAI({
    apiKey: key,
    baseURL: address,
    ...(provider !== "openai" && { organization: null, project: null }),
    maxRetries: 0,
    timeout: LONGEST_CALL_MS,
    logLevel: "off",
    fetch: (target, init) => send(String(target), init ?? {}, key.length < SHORTEST_REAL_KEY ? String : redact),
  });
  return { client, prefix, origin, redact };
}

/** Follows no redirect, so the key goes to one address only. */
async function send(url: string, init: RequestInit, redact: (text: string) => string): Promise<Response> {
  const { method, signal } = init;
  const headers = Object.fromEntries(new Headers(init.headers));
  const options = { dispatcher, method, signal, headers, body: init.body as string | undefined };
  const answer = await request(url, options).catch(broken);
  const body = redact(await answer.body.text().catch(broken));
  const failure = () => new HttpFailure({ status: answer.statusCode, body, headers: answer.headers });
  if (answer.statusCode !== 200 || body.trimStart().startsWith("<")) throw failure();
  const reply = JSON.parse(body);
  // Gateways also report errors under status 200.
  if (reply.error) throw failure();
  if (isDeeper(reply, DEEPEST_REPLY)) throw new Error(`it is nested more than ${DEEPEST_REPLY} deep`);
  return new Response(body, { headers: { "content-type": "application/json" } });
}

function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeper(inner, levels - 1));
}

function broken(error: NodeJS.ErrnoException): never {
  throw new HttpFailure({ status: null, body: `${error.code} ${error.message}`, headers: {} });
}
