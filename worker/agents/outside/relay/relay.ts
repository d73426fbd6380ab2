import type { IncomingHttpHeaders } from "node:http";
import type { Feature } from "../../../../src/formats/calls.ts";
import type { ExitReason } from "../../../../src/formats/journal.ts";
import { costOf, worstCostOf } from "../../../../src/formats/spend.ts";
import type { Body } from "../../../model/api.ts";
import { MeteredCalls, type Outcome } from "../../../model/metered-call.ts";
import type { Trial } from "../../../trial/trial.ts";
import { type Clock, LimitKeeper } from "./limit-keeper.ts";
import { capOf, passedHeaders, plannedBody, replyFor } from "./planned-body.ts";
import { Recorder } from "./recorder.ts";
import { type Delivery, errorDelivery, type Relayed } from "./server.ts";

// This folder is an outside agent's only way to the model. server.ts speaks HTTP to the agent, and filter.ts refuses
// what would reach beyond the container. Here, each request that is left becomes a metered call, within the limits.

const BYTES_A_TOKEN = 4;
/** An agent gets the server's own error for an overflow, so that it can compact, but may not try for ever. */
const MOST_OVERFLOWS_IN_A_ROW = 20;
/** A call that waits longer than this to be sent has been held up. */
const HELD_MS = 500;

/** Why the agent must be killed: an ending that is graded, or a fault that is not the agent's. */
export type Stop = { reason: ExitReason } | { fault: unknown };

class NotWanted extends Error {}

export class Relay {
  readonly recorder: Recorder;
  readonly limits: LimitKeeper;
  readonly #trial: Trial;
  readonly #clock: Clock;
  readonly #calls: MeteredCalls;
  readonly #stopping = new AbortController();
  readonly #answering = new Set<Promise<unknown>>();
  #closed = false;
  #fault?: { fault: unknown };
  /** The server's error for each overflow since the last answered call. */
  #overflows: string[] = [];

  constructor(trial: Trial, clock: Clock, window: number | null) {
    this.#trial = trial;
    this.#clock = clock;
    this.recorder = new Recorder(trial, window);
    this.#calls = new MeteredCalls(trial);
    this.limits = new LimitKeeper(trial.config.limits, clock);
  }

  /** Aborts when the agent must be killed. */
  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** The server's error, where the agent's last call overflowed. */
  get overflow(): string | undefined {
    return this.#overflows.at(-1);
  }

  stop(stop: Stop): void {
    this.#stopping.abort(stop);
  }

  /** Sends nothing more, waits for the calls that are being paid for, and says what stopped the agent, if anything. */
  async close(): Promise<Stop | undefined> {
    this.#closed = true;
    await Promise.all(this.#answering);
    return this.#fault ?? this.signal.reason;
  }

  forward(body: Body, headers: IncomingHttpHeaders): Relayed {
    const wait = { since: performance.now(), attempts: 0, held: false };
    const beforeAttempt = async () => {
      wait.held = ++wait.attempts > 1 || performance.now() - wait.since > HELD_MS;
      if (this.#closed || this.signal.aborted) throw new NotWanted();
    };
    const answer = this.#answer(body, passedHeaders(headers), beforeAttempt).catch((error) => this.#fail(error));
    this.#answering.add(answer);
    void answer.then(() => this.#answering.delete(answer));
    return { answer, wasHeld: () => wait.held };
  }

  async #answer(body: Body, headers: Record<string, string>, check: () => Promise<void>) {
    if (this.#closed || this.signal.aborted) return undefined;
    const { model } = this.#trial.config;
    const since = this.#clock.elapsed();
    const bytes = Buffer.byteLength(JSON.stringify(body));
    const size = { estimate: Math.ceil(bytes / BYTES_A_TOKEN), max_output_tokens: capOf(body, model) };
    const worstCost = model.prices ? worstCostOf(bytes, size.max_output_tokens, model.prices) : 0;
    await this.recorder.request(body);
    const delivery = await this.limits.spend(worstCost, async () => {
      const planned = (unsupported: ReadonlySet<Feature>) => plannedBody(body, model, unsupported);
      const outcome = await this.#calls
        .send({ purpose: "agent", ...size, headers, body: planned, check })
        .catch((error) => this.#fail(error));
      this.limits.excuse(since, outcome && "call" in outcome ? outcome.call.ms : 0);
      return outcome && this.#deliveryOf(outcome, body);
    });
    if (typeof delivery === "string") this.stop({ reason: delivery });
    return typeof delivery === "string" || this.signal.aborted ? undefined : delivery;
  }

  #deliveryOf(outcome: Outcome, body: Body): Delivery | undefined {
    const { model } = this.#trial.config;
    if ("refused" in outcome) return void this.stop({ reason: "refused" });
    if ("overflow" in outcome) {
      if (this.#overflows.push(outcome.overflow.body) >= MOST_OVERFLOWS_IN_A_ROW)
        this.stop({ reason: "context_overflow" });
      return asError(outcome.overflow, "context_length_exceeded", "prompt is too long");
    }
    this.#overflows = [];
    if ("unreadable" in outcome) {
      this.limits.countStep(0);
      return asError(outcome.unreadable, "tool_use_failed", "the model's tool call could not be read");
    }
    const { cost, estimate, reply } = outcome.call;
    // The limit on cost must hold on a server that reports no usage too.
    const output = Math.ceil(JSON.stringify(reply).length / BYTES_A_TOKEN);
    const guess = { input: estimate, cached_input: 0, cache_write: 0, output, reasoning: 0 };
    this.limits.countStep(cost ?? (model.prices ? costOf(guess, model.prices) : 0));
    this.recorder.reply(reply.tool_calls);
    return { status: 200, body: replyFor(body, model, outcome.raw) };
  }

  #fail(error: unknown): undefined {
    if (error instanceof NotWanted) return undefined;
    this.#fault ??= { fault: error };
    this.stop(this.#fault);
    return undefined;
  }
}

/** The server's own error, unless it came in a reply or as a fault, where the agent would not know it for one. */
function asError(said: Delivery, code: string, meaning: string): Delivery {
  if (said.status >= 400 && said.status < 500) return said;
  return errorDelivery(400, `${meaning}: ${said.body.slice(0, 1000)}`, code);
}
