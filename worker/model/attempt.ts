import type { Feature, Purpose, Usage } from "../../src/formats/calls.ts";
import { type EventOf, eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import { costDue, worstCostOf } from "../../src/formats/spend.ts";
import { awakeNow } from "../docker/awake.ts";
import type { Body, Decoded } from "./api.ts";
import { APIS } from "./apis.ts";
import type { Caller } from "./caller.ts";
import { type Endpoint, endpointOf } from "./endpoint.ts";
import { quote } from "./explain.ts";
import { classify, type Failure } from "./failure.ts";
import { flawOf } from "./finish.ts";
import { isStreamingOn, LONGEST_CALL_MS } from "./http.ts";
import { type Received, receive } from "./receive.ts";

/** What a server's chat template may add to a request. */
const TEMPLATE_TOKENS = 1024;

/** One call, as often as it must be sent. */
export interface Call {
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

/** One HTTP request. `tie` goes into the event that ends it. */
interface Sent {
  tie: { id: number; reserved: number };
  body: Body;
  ms: number;
}
export type FailedAttempt = Sent & { failure: Failure };
export type AnsweredAttempt = Sent & { failure?: undefined; decoded: Decoded; received: Received };

type Noted = Pick<Failure, "status" | "body" | "possibly_billed" | "usage">;

/** Sends a trial's requests, each once. A request is in the journal, with its worst cost reserved, before it is sent. */
export class Sender {
  readonly endpoint: Endpoint;
  readonly unsupported: Set<Feature>;
  readonly #caller: Caller;
  #lastId: number;

  constructor(caller: Caller) {
    const { events } = caller.journal;
    this.#caller = caller;
    this.endpoint = endpointOf(caller.config.model);
    this.unsupported = new Set(eventsOf(events, "call_failed").flatMap((failure) => failure.unsupported ?? []));
    if (!isStreamingOn()) this.unsupported.add("stream");
    this.#lastId = eventsOf(events, "request").reduce((last, { id = 0 }) => Math.max(last, id), 0);
  }

  /** Whoever calls this must journal how the attempt ended. */
  async attempt(call: Call): Promise<FailedAttempt | AnsweredAttempt> {
    const { journal, signal, config } = this.#caller;
    const { prices } = config.model;
    const body = call.body(this.unsupported);
    const bytes = Buffer.byteLength(JSON.stringify(body));
    const mostInput = TEMPLATE_TOKENS + (call.mostInput?.(bytes) ?? bytes);
    const worst_cost = prices && worstCostOf(mostInput, call.max_output_tokens, prices);
    const tie = { id: ++this.#lastId, reserved: worst_cost ?? 0 };
    signal.throwIfAborted();
    await journal.append({ type: "request", id: tie.id, purpose: call.purpose, worst_cost });
    const started = awakeNow();
    const answer = await this.#exchange(body, call).catch((error) => {
      signal.throwIfAborted();
      return { failure: classify(error) };
    });
    return { tie, body, ms: Math.round(awakeNow() - started), ...answer };
  }

  async noteFailure(
    { tie, failure }: Pick<Sent, "tie"> & { failure: Noted },
    more: Partial<EventOf<"call_failed">> = {},
  ) {
    const { usage, possibly_billed } = failure;
    const failed = { message: quote(failure, this.endpoint), overflow: false, possibly_billed };
    if (more.unsupported) this.unsupported.add(more.unsupported);
    await this.#caller.journal.append({ type: "call_failed", ...tie, ...this.billOf(usage), ...failed, ...more });
  }

  /** For a call that gave the agent nothing. */
  billOf(usage: Usage | null | undefined) {
    return usage?.input ? { usage, cost: costDue({ usage }, this.#caller.config.model.prices) } : {};
  }

  async #exchange(body: Body, { headers, max_output_tokens }: Call) {
    const api = APIS[this.#caller.config.model.api];
    // A server that sends only pings never stalls, so the whole call has a deadline too.
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(new Error("The call took an hour.")), LONGEST_CALL_MS);
    try {
      const signal = AbortSignal.any([this.#caller.signal, deadline.signal]);
      const response = await this.endpoint.post(body, { signal, headers });
      const received = await receive(response, api.assemble(), this.endpoint.redactReply);
      const decoded = api.decode(received.whole);
      const earlier = eventsOf(sinceRestart(this.#caller.journal.events), "call");
      const failure = flawOf(decoded, earlier, max_output_tokens);
      return failure ? { failure } : { decoded, received };
    } finally {
      clearTimeout(timer);
    }
  }
}
