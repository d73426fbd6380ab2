import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from "node:http";
import { setImmediate } from "node:timers/promises";
import { hashValue } from "../../../../src/formats/hash.ts";
import { isObject, parseJson } from "../../../../src/formats/json.ts";
import type { ApiName, ModelConfig } from "../../../../src/formats/model.ts";
import type { Body } from "../../../model/api.ts";
import { isJsonBody } from "../../../model/receive.ts";
import { objectionTo } from "./filter.ts";
import { replyFor } from "./planned-body.ts";

// The relay as the agent sees it: a model's server that has no faults. A reply is handed over only once it is whole,
// so that one that breaks off can be asked for again without the agent's knowledge.

const PATHS: Record<ApiName, string> = {
  chat: "/v1/chat/completions",
  responses: "/v1/responses",
  messages: "/v1/messages",
};
const MEGABYTES_A_REQUEST = 16;
const MEGABYTES_AT_ONCE = 48;
/** An open request counts as at least this much, which bounds their number too. */
const LEAST_REQUEST_BYTES = 100_000;
const KEEP_ALIVE_MS = 15_000;
/** What the model is asked. A retry may differ in all else, such as an id in its metadata, its cap or `stream`. */
const QUESTION_KEYS = [
  ...["system", "instructions", "messages", "input", "tools", "functions", "tool_choice"],
  ...["response_format", "text", "output_config", "stop", "stop_sequences"],
];

export interface Delivery {
  status: number;
  /** JSON, or a stream's events. */
  body: string;
  /** A reply as the server would have sent it unstreamed. */
  whole?: unknown;
}

/** One request of the agent's, on its way to the model. */
export interface Relayed {
  /** It never rejects. Where the agent is about to be killed, it gives undefined, and the agent is left waiting. */
  answer: Promise<Delivery | undefined>;
  /** Whether it has waited for more than the model's own work: for a retry, a rate limit or the budget. */
  wasHeld(): boolean;
}

interface RelayOptions {
  model: Pick<ModelConfig, "name" | "api">;
  window: number | null;
  forward(body: Body, headers: IncomingHttpHeaders): Relayed;
  /** Told why a request was not sent on. */
  onRefusal(reason: string): void;
}

/** A call whose sender hung up before its answer. */
interface Abandoned {
  question: string;
  streamed: boolean;
  relayed: Relayed;
}

class Refused extends Error {
  readonly status: number;

  constructor(status: number, reason: string) {
    super(reason);
    this.status = status;
  }
}

export class RelayServer {
  readonly http: Server;
  readonly #options: RelayOptions;
  readonly #abandoned: Abandoned[] = [];
  #undelivered?: Relayed;
  #bytesHeld = 0;

  constructor(options: RelayOptions) {
    this.#options = options;
    // Idle connections stay open, since the agent might be about to use one.
    this.http = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (request, response) => {
      this.#serve(request, response).catch((error) => {
        if (error instanceof Refused) this.#refuse(response, error);
        else response.destroy();
      });
    });
  }

  /** Whether the agent's latest request was held up, and has never had its answer. */
  get keptWaiting(): boolean {
    return this.#undelivered?.wasHeld() ?? false;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { model, window } = this.#options;
    const path = request.url?.split("?")[0] ?? "";
    if (request.method === "GET" && /^\/v1\/models(\/|$)/.test(path)) {
      const entry = listing(model.name, window);
      const page = path === "/v1/models" ? { object: "list", data: [entry], has_more: false } : entry;
      return send(response, { status: 200, body: JSON.stringify(page) });
    }
    if (request.method !== "POST" || path !== PATHS[model.api]) throw wrongPath(request.method, path, model.api);
    const bytes = await this.#read(request);
    const body = parse(bytes);
    const objection = objectionTo(body);
    if (objection) throw new Refused(400, objection);
    // A hang-up and its retry can arrive together, and the hang-up takes a few more ticks to be noticed.
    await setImmediate();
    const streamed = body.stream === true;
    const call = this.#takeOver(body) ?? { streamed, relayed: this.#forward(body, request.headers, bytes) };
    const { relayed } = call;
    this.#undelivered = relayed;
    const abandon = () => this.#abandoned.push({ ...call, question: questionOf(body) });
    if (response.destroyed) return void abandon();
    response.once("close", abandon);

    const delivery = await whileConnected(response, relayed.answer, streamed);
    if (!delivery || response.destroyed) return;
    // The filler has fixed the status at 200. The agent's retry gets the true one.
    if (response.headersSent && delivery.status !== 200) return void response.destroy();
    response.off("close", abandon);
    if (this.#undelivered === relayed) this.#undelivered = undefined;
    if (delivery.status !== 200) return send(response, delivery);
    const reply = call.streamed && !streamed ? JSON.stringify(delivery.whole) : replyFor(body, model, delivery.body);
    send(response, { status: 200, body: reply });
  }

  /** The abandoned call that `body` retries, so that it is not paid for twice. A whole reply cannot become a stream. */
  #takeOver(body: Body): Abandoned | undefined {
    if (this.#abandoned.length === 0) return undefined;
    const question = questionOf(body);
    const index = this.#abandoned.findIndex((call) => call.question === question && (call.streamed || !body.stream));
    return index < 0 ? undefined : this.#abandoned.splice(index, 1)[0];
  }

  async #read(request: IncomingMessage): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    try {
      for await (const chunk of request) {
        size += chunk.length;
        this.#bytesHeld += chunk.length;
        // The rest of a request that is too large is read and dropped, so that its sender gets to read the refusal.
        if (size <= MEGABYTES_A_REQUEST * 1e6 && this.#bytesHeld <= MEGABYTES_AT_ONCE * 1e6) chunks.push(chunk);
      }
    } finally {
      this.#bytesHeld -= size;
    }
    const bytes = Buffer.concat(chunks);
    if (bytes.length === size) return bytes;
    throw new Refused(413, `a request may hold ${MEGABYTES_A_REQUEST} MB, and all at once ${MEGABYTES_AT_ONCE} MB`);
  }

  #forward(body: Body, headers: IncomingHttpHeaders, bytes: Buffer): Relayed {
    const size = Math.max(bytes.length, LEAST_REQUEST_BYTES);
    const relayed = this.#options.forward(body, headers);
    this.#bytesHeld += size;
    void relayed.answer.then(() => {
      this.#bytesHeld -= size;
    });
    return relayed;
  }

  #refuse(response: ServerResponse, { status, message }: Refused): void {
    const reason = message.slice(0, 500);
    this.#options.onRefusal(reason);
    send(response, errorDelivery(status, `swetrial's relay refused this request: ${reason}.`));
  }
}

/** An error in a form that the clients of all three APIs read. */
export function errorDelivery(status: number, message: string, code?: string): Delivery {
  return { status, body: JSON.stringify({ type: "error", error: { type: "invalid_request_error", code, message } }) };
}

function questionOf(body: Body): string {
  return hashValue(QUESTION_KEYS.map((key) => body[key]));
}

function parse(bytes: Buffer): Body {
  const body = parseJson(String(bytes));
  if (isObject(body)) return body;
  throw new Refused(400, "the body is not a JSON object, or it is compressed");
}

function wrongPath(method: string | undefined, path: string, api: ApiName): Refused {
  const spoken = Object.entries(PATHS).find(([name, its]) => its === path && name !== api)?.[0];
  const fix = spoken ? `. The relay does not translate: for this agent, set model.api to ${spoken}` : "";
  return new Refused(404, `${method} ${path} is not relayed, only POST ${PATHS[api]}${fix}`);
}

/** Servers have several names for the window, and an agent may know only one. */
function listing(id: string, window: number | null) {
  const names = window ? ["context_window", "context_length", "max_model_len", "max_input_tokens"] : [];
  const sizes = Object.fromEntries(names.map((name) => [name, window]));
  return { id, object: "model", type: "model", display_name: id, created: 0, owned_by: "swetrial", ...sizes };
}

/** Waits for the answer. So that the agent does not give up, it sends filler that every reader skips. */
function whileConnected(response: ServerResponse, answer: Relayed["answer"], streamed: boolean): Relayed["answer"] {
  const filler = setInterval(() => {
    begin(response, 200, streamed);
    response.write(streamed ? ": waiting\n\n" : " ");
  }, KEEP_ALIVE_MS);
  const hungUp = new Promise<undefined>((resolve) => response.once("close", () => resolve(undefined)));
  return Promise.race([answer, hungUp]).finally(() => clearInterval(filler));
}

function send(response: ServerResponse, { status, body }: Delivery): void {
  begin(response, status, status === 200 && !isJsonBody(body));
  response.end(body);
}

function begin(response: ServerResponse, status: number, streamed: boolean): void {
  if (response.headersSent) return;
  response.statusCode = status;
  response.setHeader("content-type", streamed ? "text/event-stream" : "application/json");
}
