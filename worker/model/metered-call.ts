import { setTimeout as sleep } from "node:timers/promises";
import type { Feature } from "../../src/formats/calls.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { costOf, worstCostOf } from "../../src/formats/spend.ts";
import type { Trial } from "../trial/trial.ts";
import { prepareChat } from "./chat.ts";
import { type Endpoint, endpointOf } from "./endpoint.ts";
import { errorFor, quote } from "./explain.ts";
import { blamesOutput, classify, type Failure, suspects } from "./failure.ts";
import type { ModelRequest } from "./request.ts";
import { prepareResponses } from "./responses.ts";

const PREPARE = { chat: prepareChat, responses: prepareResponses };
const RETRIES: Partial<Record<Failure["kind"], number>> = { transient: 5, unreachable: 5, rate_limit: 100 };
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 30_000;
/** A server that asks for a longer wait has a quota to restore, which is worth telling a person. */
const LONGEST_RETRY_AFTER_MS = 60 * 60_000;
/** What a server's chat template may add to a request. */
const TEMPLATE_TOKENS = 1024;

/** One trial's model calls. Each HTTP attempt is in the journal before it is sent, and so is how it ended. */
export class MeteredModel {
  readonly #trial: Trial;
  readonly #endpoint: Endpoint;
  readonly #unsupported: Set<Feature>;
  /** The last request that the server counted. */
  #counted?: { request: ModelRequest; bytes: number; tokens: number };

  constructor(trial: Trial) {
    this.#trial = trial;
    this.#endpoint = endpointOf(trial.config.model.provider);
    const failures = eventsOf(trial.journal.events, "call_failed");
    this.#unsupported = new Set(failures.flatMap((failure) => failure.unsupported ?? []));
  }

  /** Resolves once the journal has the `call`, or an overflow. `check` throws where no request may be sent. */
  async ask(request: ModelRequest, check: () => Promise<void>): Promise<void> {
    const { backoff, config, signal } = this.#trial;
    const failed: Failure["kind"][] = [];
    for (;;) {
      await backoff.wait(signal);
      await check();
      const failure = await this.#send(request);
      if (!failure) return;
      const { kind, retry_after_ms, possibly_billed } = failure;
      const overflow = kind === "overflow";
      const size = { input: request.estimate, output: request.max_output_tokens, output_blamed: blamesOutput(failure) };
      const unsupported = overflow ? undefined : this.#drop(failure, request);
      const message = quote(failure, this.#endpoint);
      const detail = overflow ? { size } : { unsupported };
      await this.#trial.journal.append({ type: "call_failed", message, overflow, possibly_billed, ...detail });
      if (overflow) return;
      if (unsupported) continue;
      const retries = failed.filter((earlier) => earlier === kind).length;
      failed.push(kind);
      const ms = retry_after_ms ?? Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** retries) * (1 - Math.random() / 4);
      const hopeless = retries >= (RETRIES[kind] ?? 0) || ms > LONGEST_RETRY_AFTER_MS;
      if (hopeless) throw errorFor(failure, this.#endpoint, config.model.name);
      if (kind === "rate_limit" || retry_after_ms !== null) await backoff.start(Math.max(1, Math.ceil(ms)));
      else await sleep(ms, undefined, { signal });
    }
  }

  async #send(request: ModelRequest): Promise<Failure | undefined> {
    const { journal, signal, key, config } = this.#trial;
    const { purpose, estimate } = request;
    const { prices, api } = config.model;
    const { body, send } = PREPARE[api](request, { ...config.model, cache_key: key, unsupported: this.#unsupported });
    const bytes = Buffer.byteLength(JSON.stringify(body));
    const worst_cost = prices && worstCostOf(this.#mostInput(request, bytes), request.max_output_tokens, prices);
    signal.throwIfAborted();
    await journal.append({ type: "request", purpose, worst_cost });
    const started = performance.now();
    // The SDK never removes its listener, so each call gets a signal of its own.
    const answer = await send(this.#endpoint.client, AbortSignal.any([signal])).catch((error) => {
      signal.throwIfAborted();
      return classify(error);
    });
    if ("kind" in answer) return answer;
    const { usage } = answer;
    if (usage && purpose === "agent") this.#counted = { request, bytes, tokens: usage.input + usage.output };
    const cost = usage && prices && costOf(usage, prices);
    const ms = Math.round(performance.now() - started);
    await journal.append({ type: "call", purpose, ...answer, cost, estimate, ms });
    return undefined;
  }

  /** No token is shorter than a byte, so bytes bound whatever the server has not counted yet. */
  #mostInput({ messages }: ModelRequest, bytes: number): number {
    const counted = this.#counted;
    const extended = counted?.request.messages.every((message, index) => message === messages[index]);
    return TEMPLATE_TOKENS + (counted && extended ? counted.tokens + bytes - counted.bytes : bytes);
  }

  #drop(failure: Failure, request: ModelRequest): Feature | undefined {
    const sent = (feature: Feature) => !this.#unsupported.has(feature) && (feature !== "schema" || request.schema);
    const feature = suspects(failure).find(sent);
    if (feature) this.#unsupported.add(feature);
    return feature;
  }
}
