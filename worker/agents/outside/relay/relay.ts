import type { IncomingHttpHeaders } from "node:http";
import type { ExitReason } from "../../../../src/formats/journal.ts";
import { costOrGuess, worstCostOf } from "../../../../src/formats/spend.ts";
import type { Body } from "../../../model/api.ts";
import { type CallOutcome, type MeteredCall, MeteredCalls } from "../../../model/metered-call.ts";
import type { Trial } from "../../../trial/trial.ts";
import { type Clock, LimitKeeper } from "./limit-keeper.ts";
import { capOf, passedHeaders, plannedBody } from "./planned-body.ts";
import { Recorder } from "./recorder.ts";
import { type Delivery, errorDelivery, type Relayed } from "./server.ts";

// This folder is an outside agent's only way to the model. server.ts speaks HTTP to the agent, and filter.ts refuses
// what would reach beyond the container. Here, each request that is left becomes a metered call, within the limits.

const BYTES_A_TOKEN = 4;
/** An agent gets the server's own error for an overflow, so that it can compact, but may not try for ever. */
const MOST_OVERFLOWS_IN_A_ROW = 20;
/** A call that waits this much longer than its answer took has been held up. */
const HELD_MS = 500;
/** A trial that is cut is paid for again, so it sits out an outage for as long as it has run, within these bounds. */
const PATIENCE_MS = { least: 45_000, most: 30 * 60_000 };

/** Why the agent must be killed: an ending that is graded, or a fault that is not the agent's. */
export type Stop = { reason: ExitReason } | { fault: unknown };

/** How long one request has waited, on the trial's clock. */
interface RequestWait {
  since: number;
  attempts: number;
  heldMs: number;
}

/** The agent has ended, so its request is not sent. */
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
    const wait: RequestWait = { since: this.#clock.elapsed(), attempts: 0, heldMs: 0 };
    const answer = this.#answer(body, headers, wait).catch((error) => this.#fail(error));
    this.#answering.add(answer);
    void answer.then(() => this.#answering.delete(answer));
    return { answer, wasHeld: () => wait.attempts > 1 || wait.heldMs > HELD_MS };
  }

  get #isOver(): boolean {
    return this.#closed || this.signal.aborted;
  }

  async #answer(body: Body, headers: IncomingHttpHeaders, wait: RequestWait): Promise<Delivery | undefined> {
    if (this.#isOver) return undefined;
    const call = this.#callFor(body, headers, wait);
    const { prices } = this.#trial.config.model;
    const worstCost = prices ? worstCostOf(call.estimate * BYTES_A_TOKEN, call.max_output_tokens, prices) : 0;
    await this.recorder.request(body);
    const delivery = await this.limits.spend(worstCost, async () => {
      const outcome = await this.#calls.send(call).catch((error) => this.#fail(error));
      wait.heldMs = this.#clock.elapsed() - wait.since - (outcome && "call" in outcome ? outcome.call.ms : 0);
      this.limits.excuse(wait.since, wait.heldMs);
      return outcome && this.#deliveryOf(outcome);
    });
    if (typeof delivery === "string") return void this.stop({ reason: delivery });
    return this.signal.aborted ? undefined : delivery;
  }

  #callFor(body: Body, headers: IncomingHttpHeaders, wait: RequestWait): MeteredCall {
    const { model } = this.#trial.config;
    return {
      purpose: "agent",
      estimate: Math.ceil(Buffer.byteLength(JSON.stringify(body)) / BYTES_A_TOKEN),
      max_output_tokens: capOf(body, model),
      headers: passedHeaders(headers, model),
      body: (unsupported) => plannedBody(body, model, unsupported),
      patience_ms: this.limits.steps === 0 ? 0 : Math.min(PATIENCE_MS.most, Math.max(PATIENCE_MS.least, wait.since)),
      check: async () => {
        wait.attempts++;
        if (this.#isOver) throw new NotWanted();
      },
    };
  }

  #deliveryOf(outcome: CallOutcome): Delivery | undefined {
    const { model } = this.#trial.config;
    if ("refused" in outcome) return void this.stop({ reason: "refused" });
    if ("overflow" in outcome) {
      this.#overflows.push(outcome.overflow.body);
      if (this.#overflows.length >= MOST_OVERFLOWS_IN_A_ROW) this.stop({ reason: "context_overflow" });
      return asError(outcome.overflow, "context_length_exceeded", "prompt is too long");
    }
    this.#overflows = [];
    if ("unreadable" in outcome) {
      this.limits.countStep(0);
      return asError(outcome.unreadable, "tool_use_failed", "the model's tool call could not be read");
    }
    this.limits.countStep(costOrGuess(outcome.call, model.prices));
    this.recorder.reply(outcome.call.reply.tool_calls);
    return { status: 200, body: outcome.raw, whole: outcome.whole };
  }

  #fail(error: unknown): undefined {
    if (error instanceof NotWanted) return undefined;
    this.#fault ??= { fault: error };
    this.stop(this.#fault);
    return undefined;
  }
}

/** The server's own error if it is a 4xx. Under another status the agent would misread it, so it becomes a 400. */
function asError(said: Delivery, code: string, meaning: string): Delivery {
  if (said.status >= 400 && said.status < 500) return said;
  return errorDelivery(400, `${meaning}: ${said.body.slice(0, 1000)}`, code);
}
