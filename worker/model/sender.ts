import { setMaxListeners } from "node:events";
import type { Feature, Purpose, Usage } from "../../src/formats/calls.ts";
import type { TrialConfig } from "../../src/formats/config.ts";
import { Pause } from "../../src/formats/errors.ts";
import { type EventOf, eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import { costDue, worstCostOf } from "../../src/formats/spend.ts";
import { awakeNow } from "../docker/awake.ts";
import type { Trial } from "../trial/trial.ts";
import type { Body, Decoded } from "./api.ts";
import { APIS } from "./encode.ts";
import { type Endpoint, endpointOf, LONGEST_CALL_MS, type SdkClient } from "./endpoint.ts";
import { quoteAnswer } from "./explain.ts";
import { type CallFailure, classify } from "./failure.ts";
import { flawOf } from "./finish.ts";
import { type Received, receive } from "./receive.ts";

/** What a server's chat template may add to a request. */
const TEMPLATE_TOKENS = 1024;

/** What a model call needs of its trial. */
export interface Caller extends Pick<Trial, "key" | "journal" | "backoff" | "evidence" | "signal"> {
  problem: Pick<Trial["problem"], "instance_id">;
  config: Pick<TrialConfig, "model" | "limits">;
}

/** One call to the model. It takes one attempt or more. */
export interface ModelCall {
  purpose: Purpose;
  /** The input that we expect, in tokens. */
  estimate: number;
  /** The cap that `body` holds. */
  max_output_tokens: number;
  /** The body to send, as it is, given what this server has refused so far. */
  body(unsupported: ReadonlySet<Feature>): Body;
  headers?: Record<string, string>;
  /** An outage is sat out for at least this long. */
  patience_ms?: number;
  /** A bound on the tokens of a body of so many bytes. By default it is their number: no token is shorter than a byte. */
  mostInput?(bytes: number): number;
}

/** One HTTP request. `tie` links the event that ends it to its `request`, and to the dollars reserved for it. */
interface Attempt {
  tie: { id: number; reserved: number };
  body: Body;
  ms: number;
}
export type FailedAttempt = Attempt & { failure: CallFailure };
export type AnsweredAttempt = Attempt & { failure?: undefined; decoded: Decoded; received: Received };

type Noted = Pick<CallFailure, "status" | "body" | "possibly_billed" | "usage">;

/** Sends a trial's requests, each once. A request is in the journal, with its worst cost reserved, before it is sent. */
export class CallSender {
  readonly endpoint: Endpoint;
  readonly unsupported: Set<Feature>;
  readonly #caller: Caller;
  #lastId: number;

  constructor(caller: Caller) {
    const { events } = caller.journal;
    this.#caller = caller;
    // An outside agent's calls overlap, and each listens.
    setMaxListeners(0, caller.signal);
    this.endpoint = endpointOf(caller.config.model);
    this.unsupported = new Set(eventsOf(events, "call_failed").flatMap((failure) => failure.unsupported ?? []));
    if (!isStreamingOn()) this.unsupported.add("stream");
    this.#lastId = eventsOf(events, "request").reduce((last, { id = 0 }) => Math.max(last, id), 0);
  }

  /** Whoever calls this must journal how the attempt ended. */
  async attempt(call: ModelCall): Promise<FailedAttempt | AnsweredAttempt> {
    const { journal, signal, config } = this.#caller;
    const { prices } = config.model;
    const client = await this.endpoint.client();
    const body = call.body(this.unsupported);
    const json = JSON.stringify(body);
    const bytes = Buffer.byteLength(json);
    const mostInput = TEMPLATE_TOKENS + (call.mostInput?.(bytes) ?? bytes);
    const worst_cost = prices && worstCostOf(mostInput, call.max_output_tokens, prices);
    const tie = { id: ++this.#lastId, reserved: worst_cost ?? 0 };
    signal.throwIfAborted();
    await journal.append({ type: "request", id: tie.id, purpose: call.purpose, worst_cost });
    const started = awakeNow();
    const answer = await this.#exchange(client, json, call).catch((error) => {
      signal.throwIfAborted();
      return { failure: classify(error) };
    });
    return { tie, body, ms: Math.round(awakeNow() - started), ...answer };
  }

  async noteFailure(
    { tie, failure }: Pick<Attempt, "tie"> & { failure: Noted },
    more: Partial<EventOf<"call_failed">> = {},
  ) {
    const { usage, possibly_billed } = failure;
    const failed = { message: quoteAnswer(failure, this.endpoint), overflow: false, possibly_billed };
    if (more.unsupported) this.unsupported.add(more.unsupported);
    await this.#caller.journal.append({ type: "call_failed", ...tie, ...this.billOf(usage), ...failed, ...more });
  }

  /** The usage and cost of a call that gave the agent nothing, where the server counted it. */
  billOf(usage: Usage | null | undefined) {
    return usage?.input ? { usage, cost: costDue({ usage }, this.#caller.config.model.prices) } : {};
  }

  async #exchange(client: SdkClient, json: string, { headers, max_output_tokens }: ModelCall) {
    const api = APIS[this.#caller.config.model.api];
    const { signal } = this.#caller;
    // `AbortSignal.any` would leak: Node keeps such a signal while it has a listener, and OpenAI's SDK leaves one on.
    const exchange = new AbortController();
    const abort = () => exchange.abort();
    signal.throwIfAborted();
    signal.addEventListener("abort", abort);
    // A server that sends only pings never stalls, so the whole call has a deadline too.
    const timer = setTimeout(() => exchange.abort(new Error("The call took an hour.")), LONGEST_CALL_MS);
    try {
      const response = await client.post(json, exchange.signal, headers);
      const received = await receive(response, api.assemble(), this.endpoint.redactReply);
      const decoded = api.decode(received.whole);
      const earlier = eventsOf(sinceRestart(this.#caller.journal.events), "call");
      const failure = flawOf(decoded, earlier, max_output_tokens);
      return failure ? { failure } : { decoded, received };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }
}

/** Streaming changes no result, so it is the worker's setting and not the plan's. */
function isStreamingOn(): boolean {
  const set = process.env.SWETRIAL_STREAM?.trim() || "on";
  if (set !== "on" && set !== "off") throw new Pause("SWETRIAL_STREAM must be on or off.");
  return set === "on";
}
