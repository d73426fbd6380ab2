import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Usage } from "../formats/calls.ts";
import { messageOf } from "../formats/errors.ts";
import { sha256 } from "../formats/hash.ts";
import {
  type Api,
  type Completion,
  type Conversation,
  readConversation,
  textOf,
  WRITERS,
} from "./model-server-wire.ts";

export interface ModelRequest extends Conversation {
  api: Api;
  body: string;
  /** By the server's own count. */
  input_tokens: number;
}

export interface ScriptedReply {
  text?: string;
  reasoning?: string;
  /** Arguments that are a string go out as they are, so that they can be malformed. */
  tool_calls?: { name: string; arguments: unknown; id?: string }[];
  /** The reply has no usage count, but is billed. */
  without_usage?: boolean;
  /** The reply is billed, and the connection is closed instead of sending it. */
  drop?: boolean;
}

/** Never billed. */
export interface ScriptedError {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

export type Answer = (ScriptedReply | ScriptedError) & { delay_ms?: number };
export type Script = (request: ModelRequest) => Answer | Promise<Answer>;

export interface ModelServerOptions {
  /** The only key that is accepted; by default, any is. */
  key?: string;
  /** The models that `/models` lists. */
  models?: string[];
  /** Input plus the output cap may not pass it. `/models` gives it, unless `hide_window`. */
  window?: number;
  hide_window?: boolean;
  /** By default, a token is four bytes. */
  count?: (text: string) => number;
  host?: string;
  port?: number;
}

export interface ModelServer extends AsyncDisposable {
  /** The value for `OPENAI_BASE_URL`. */
  url: string;
  /** `requests` counts every model request, `calls` those that were billed, and `usage` is their sum. */
  totals: { requests: number; calls: number; overflows: number; usage: Usage };
  close(): Promise<void>;
}

const TOKENS_AROUND_A_MESSAGE = 4;
const SHORTEST_CACHED_PREFIX = 1024;
const APIS: Record<string, Api> = { "/v1/responses": "responses", "/v1/chat/completions": "chat" };

/** Serves a scripted model over real HTTP, on both of OpenAI's APIs. */
export async function startModelServer(script: Script, options: ModelServerOptions = {}): Promise<ModelServer> {
  const { host = "127.0.0.1", window, count = (text: string) => Math.ceil(Buffer.byteLength(text) / 4) } = options;
  const totals = {
    requests: 0,
    calls: 0,
    overflows: 0,
    usage: { input: 0, cached_input: 0, cache_write: 0, output: 0, reasoning: 0 },
  };
  const countInput = promptCache(count);

  async function complete(api: Api, body: string): Promise<ScriptedError | null> {
    totals.requests++;
    const conversation = readConversation(body);
    const { input, cached_input, remember } = countInput(conversation);
    if (window !== undefined && input + (conversation.max_output_tokens ?? 0) > window) {
      totals.overflows++;
      const asked = input < window ? `${input} and ${conversation.max_output_tokens} for the completion` : input;
      const message = `This model's maximum context length is ${window} tokens. You requested ${asked}.`;
      return failure(400, "context_length_exceeded", message);
    }
    const answer = await script({ ...conversation, api, body, input_tokens: input });
    if (answer.delay_ms) await sleep(answer.delay_ms, undefined, { ref: false });
    if ("status" in answer) return answer;
    remember();
    const id = sha256(JSON.stringify(conversation.pieces.slice(-2)) + conversation.pieces.length).slice(0, 12);
    const { reply, ...written } = generate(answer, id, conversation.max_output_tokens ?? Infinity, count);
    const usage = { input, cached_input, cache_write: 0, ...written };
    totals.calls++;
    for (const key of Object.keys(usage) as (keyof Usage)[]) totals.usage[key] += usage[key];
    if (answer.drop) return null;
    return { status: 200, body: WRITERS[api](id, conversation.model, reply, answer.without_usage ? null : usage) };
  }

  async function route(request: IncomingMessage): Promise<ScriptedError | null> {
    const body = await readText(request);
    const sent = request.headers.authorization?.replace("Bearer ", "");
    if (options.key && sent !== options.key) return failure(401, "invalid_api_key", `Incorrect API key: ${sent}`);
    const api = APIS[request.url ?? ""];
    if (api) return complete(api, body);
    if (request.url !== "/v1/models") return failure(404, "not_found", "No such path.");
    const max_model_len = options.hide_window ? undefined : window;
    const data = (options.models ?? ["scripted"]).map((id) => ({ id, object: "model", max_model_len }));
    return { status: 200, body: { object: "list", data } };
  }

  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    send(response, await route(request).catch((error) => failure(400, "script_failed", messageOf(error))));
  });
  await once(server.listen(options.port ?? 0, host), "listening");
  async function close() {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  }
  const url = `http://${host}:${(server.address() as AddressInfo).port}/v1`;
  return { url, totals, close, [Symbol.asyncDispose]: close };
}

function failure(status: number, code: string, message: string): ScriptedError {
  return { status, body: { error: { message, type: "invalid_request_error", code } } };
}

function send(response: ServerResponse, answer: ScriptedError | null) {
  if (answer === null) return void response.destroy();
  const { status, headers, body = { error: { message: `Scripted HTTP ${status}.` } } } = answer;
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

/** Counts a request's input, and the part of it that begins the last answered request with the same cache key. */
function promptCache(count: (text: string) => number) {
  const lastPrompts = new Map<string, { hash: string; tokens: number }[]>();
  return ({ pieces, prompt_cache_key }: Conversation) => {
    const key = prompt_cache_key ?? sha256(pieces.slice(0, 3).join());
    const last = lastPrompts.get(key) ?? [];
    const total = { input: 0, cached: 0 };
    const prompt = pieces.map((piece, index) => {
      const hash = sha256(piece);
      const known = last[index]?.hash === hash ? last[index].tokens : undefined;
      const tokens = known ?? count(piece) + TOKENS_AROUND_A_MESSAGE;
      if (known !== undefined && total.cached === total.input) total.cached += tokens;
      total.input += tokens;
      return { hash, tokens };
    });
    const cached_input = total.cached < SHORTEST_CACHED_PREFIX ? 0 : total.cached;
    return { input: total.input, cached_input, remember: () => lastPrompts.set(key, prompt) };
  };
}

/** A reply over the output cap is cut off, and loses its tool calls. */
function generate(answer: ScriptedReply, id: string, cap: number, count: (text: string) => number) {
  const { text = "", reasoning = "" } = answer;
  const tool_calls = (answer.tool_calls ?? []).map((call, index) => ({
    id: call.id ?? `call_${id}_${index}`,
    name: call.name,
    arguments: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments),
  }));
  const thought = count(reasoning);
  const output = thought + count(textOf({ text, tool_calls }));
  const cut = (whole: string) => whole.slice(0, Math.floor((whole.length * cap) / output));
  const reply: Completion =
    output <= cap
      ? { text, reasoning, tool_calls, cut_off: false }
      : { text: cut(text), reasoning: cut(reasoning), tool_calls: [], cut_off: true };
  return { reply, output: Math.min(output, cap), reasoning: Math.min(thought, cap) };
}
