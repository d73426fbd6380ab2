import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Usage } from "../formats/calls.ts";
import { messageOf } from "../formats/errors.ts";
import { sha256 } from "../formats/hash.ts";
import type { ApiName } from "../formats/model.ts";
import { promptCache } from "./model-server-cache.ts";
import { framesOf, signatureOf, WRITERS } from "./model-server-replies.ts";
import { type Conversation, readConversation, textOf } from "./model-server-requests.ts";

// The scripted model, which the demo, the tests and the benchmarks use in place of a real one. A script decides each
// reply. model-server-requests.ts reads the three APIs, -replies.ts writes them, -cache.ts imitates their prompt caches,
// and -script.ts has the usual script.

export interface ModelRequest extends Conversation {
  api: ApiName;
  body: string;
  headers: IncomingHttpHeaders;
  /** By the server's own count. */
  input_tokens: number;
}

export interface ScriptedReply {
  text?: string;
  reasoning?: string;
  /** Arguments that are a string go out as they are, so that they can be malformed. `custom` is a type of Responses. */
  tool_calls?: { name: string; arguments: unknown; id?: string; custom?: boolean }[];
  /** In place of the API's own word for how the reply ended. */
  finish?: string | null;
  /** The model that the reply names; by default, the one that was asked for. */
  model?: string;
  /** Counts that are reported and billed in place of the true ones. */
  usage?: Partial<Usage>;
  /** The reply has no usage count, but is billed. */
  without_usage?: boolean;
  /** The reply is billed, and the connection is closed instead of sending it. */
  drop?: boolean;
  /** The reply is billed, and its stream stops before the last events: it breaks, ends as if whole, or falls silent. */
  stream?: "breaks" | "ends" | "stalls";
}

/** Never billed. */
interface ScriptedError {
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
  /** The most characters in one event of a stream. */
  fragment?: number;
  host?: string;
  port?: number;
}

export interface ModelServer extends AsyncDisposable {
  /** The value for `OPENAI_BASE_URL` or `ANTHROPIC_BASE_URL`. */
  url: string;
  /** `requests` counts every model request, `calls` those that were billed, and `usage` is their sum. */
  totals: { requests: number; calls: number; overflows: number; usage: Usage };
  close(): Promise<void>;
}

const APIS: Record<string, ApiName> = {
  "/v1/responses": "responses",
  "/v1/chat/completions": "chat",
  "/v1/messages": "messages",
};
const MOST_CACHE_MARKS = 4;

/** Null closes the connection. */
type HttpAnswer = ScriptedError | { frames: string[]; stops: ScriptedReply["stream"] } | null;

/** Serves a scripted model over real HTTP, on Responses, Chat and Messages, streamed or not. */
export async function startModelServer(script: Script, options: ModelServerOptions = {}): Promise<ModelServer> {
  const {
    host = "127.0.0.1",
    window,
    fragment = 64,
    count = (text: string) => Math.ceil(Buffer.byteLength(text) / 4),
  } = options;
  const totals = {
    requests: 0,
    calls: 0,
    overflows: 0,
    usage: { input: 0, cached_input: 0, cache_write: 0, output: 0, reasoning: 0 },
  };
  const countInput = promptCache(count);

  async function complete(api: ApiName, body: string, headers: IncomingHttpHeaders): Promise<HttpAnswer> {
    totals.requests++;
    const conversation = readConversation(body, api === "messages");
    const flaw = flawOf(conversation);
    if (flaw) return failure(400, "invalid_request", flaw);
    const { remember, ...read } = countInput(conversation, api === "messages" || conversation.model.includes("claude"));
    const { input } = read;
    if (window !== undefined && input + (conversation.max_output_tokens ?? 0) > window) {
      totals.overflows++;
      const asked = input < window ? `${input} and ${conversation.max_output_tokens} for the completion` : input;
      const message = `This model's maximum context length is ${window} tokens. You requested ${asked}.`;
      return failure(400, "context_length_exceeded", message);
    }
    const answer = await script({ ...conversation, api, body, headers, input_tokens: input });
    if (answer.delay_ms) await sleep(answer.delay_ms, undefined, { ref: false });
    if ("status" in answer) return answer;
    remember();
    const { pieces } = conversation;
    const id = sha256(JSON.stringify(pieces.slice(-2)) + pieces.length).slice(0, 12);
    const { reply, ...written } = generate(answer, id, conversation.max_output_tokens ?? Infinity, count);
    const usage = { ...read, ...written, ...answer.usage };
    totals.calls++;
    for (const key of Object.keys(usage) as (keyof Usage)[]) totals.usage[key] += usage[key];
    if (answer.drop) return null;
    const uncounted = answer.without_usage || (api === "chat" && conversation.stream && !conversation.stream_usage);
    const { model = conversation.model, finish } = answer;
    const { whole, events } = WRITERS[api]({ ...reply, id, model, finish, fragment, usage: uncounted ? null : usage });
    return conversation.stream ? { frames: framesOf(events()), stops: answer.stream } : { status: 200, body: whole };
  }

  async function route(request: IncomingMessage): Promise<HttpAnswer> {
    const body = await readText(request);
    const sent = request.headers["x-api-key"] ?? request.headers.authorization?.replace("Bearer ", "");
    if (options.key && sent !== options.key) return failure(401, "invalid_api_key", `Incorrect API key: ${sent}`);
    const [path = ""] = (request.url ?? "").split("?");
    const api = APIS[path];
    if (api) return complete(api, body, request.headers);
    if (path !== "/v1/models") return failure(404, "not_found", "No such path.");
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

/** What Claude's own server would refuse. */
function flawOf({ model, thinking, marks }: Conversation): string | undefined {
  if (!model) return "The request names no model.";
  if (marks.length > MOST_CACHE_MARKS) return "Too many blocks have cache_control.";
  const isForged = thinking.some((block) => block.signature !== signatureOf(block.thinking ?? ""));
  return isForged ? "A thinking block has an invalid signature." : undefined;
}

function send(response: ServerResponse, answer: HttpAnswer) {
  if (answer === null) return void response.destroy();
  if ("frames" in answer) {
    const { frames, stops } = answer;
    const text = (stops ? frames.slice(0, -2) : frames).join("");
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (stops === "breaks" || stops === "stalls") response.write(text, () => stops === "breaks" && response.destroy());
    else response.end(text);
    return;
  }
  const { status, headers, body = { error: { message: `Scripted HTTP ${status}.` } } } = answer;
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

/** A reply over the output cap is cut off, and loses its tool calls. */
function generate(answer: ScriptedReply, id: string, cap: number, count: (text: string) => number) {
  const { text = "", reasoning = "" } = answer;
  const tool_calls = (answer.tool_calls ?? []).map((call, index) => ({
    id: call.id ?? `call_${id}_${index}`,
    name: call.name,
    custom: call.custom,
    arguments: typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments),
  }));
  const thought = count(reasoning);
  const output = thought + count(textOf({ text, tool_calls }));
  const cut = (whole: string) => whole.slice(0, Math.floor((whole.length * cap) / output));
  const reply =
    output <= cap
      ? { text, reasoning, tool_calls, cut_off: false }
      : { text: cut(text), reasoning: cut(reasoning), tool_calls: [], cut_off: true };
  return { reply, output: Math.min(output, cap), reasoning: Math.min(thought, cap) };
}
