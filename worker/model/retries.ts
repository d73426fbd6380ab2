import { setTimeout as sleep } from "node:timers/promises";
import type { Feature } from "../../src/formats/calls.ts";
import { SetAside } from "../../src/formats/evidence.ts";
import { errorFor, quoteAnswer } from "./explain.ts";
import { type CallFailure, suspects } from "./failure.ts";
import { checkLosses, lossesAtLimit } from "./losses.ts";
import { probe } from "./probe.ts";
import { doubt, doubtAbout, factsAbout, isPlainOverflow, type RefusalFacts, sameWords, verdictOn } from "./refusals.ts";
import type { Caller, CallSender, FailedAttempt, ModelCall } from "./sender.ts";

const RETRIES: Partial<Record<CallFailure["kind"], number>> = {
  transient: 5,
  unreachable: 5,
  rate_limit: 100,
  refusal: 4,
};
const OUTAGES: CallFailure["kind"][] = ["transient", "unreachable", "rate_limit"];
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 30_000;
/** A server that asks for a longer wait has a quota to restore, which is worth telling a person. */
const LONGEST_RETRY_AFTER_MS = 60 * 60_000;
/** A limit of tokens a minute lets any request through within this time, unless the request alone is above it. */
const RATE_WINDOW_MS = 65_000;
/** After this many waits, a request that may be too large for the rate limit no longer holds the other trials up. */
const SHARED_WAITS = 2;

/**
 * What follows a failed attempt: the call's `ending`, another attempt without the `unsupported` part, or an `act` such
 * as a wait. An `act` runs once the failure is in the journal. Unless it throws, another attempt follows.
 */
type Next = { ending: "overflow" | "refused" } | { unsupported: Feature } | Act;
type Act = { act(): Promise<unknown> };

/** Decides what follows each failed attempt of one call. */
export class Retries {
  readonly #caller: Caller;
  readonly #sender: CallSender;
  readonly #call: ModelCall;
  readonly #failed: CallFailure["kind"][] = [];
  #waitedMs = 0;
  #probe?: "answered" | "failed";

  constructor(caller: Caller, sender: CallSender, call: ModelCall) {
    this.#caller = caller;
    this.#sender = sender;
    this.#call = call;
  }

  async after(attempt: FailedAttempt): Promise<Next> {
    const { failure } = attempt;
    if (failure.kind === "overflow") return { ending: "overflow" };
    if (failure.kind === "too_large") return this.#tooLarge(failure);
    if (failure.kind === "rate_limit") return this.#afterRateLimit(failure, await this.#facts(failure));
    if (failure.kind !== "refusal") return this.#retryOrGiveUp(failure, { shared: failure.retry_after_ms !== null });
    const unsupported = this.#partToDrop(attempt);
    return unsupported ? { unsupported } : this.#afterRefusal(failure, await this.#facts(failure));
  }

  /** A refused request is sent again, then a tiny probe, and then the request once more. Only then is it judged. */
  async #afterRefusal(failure: CallFailure, facts: RefusalFacts): Promise<Next> {
    if (isPlainOverflow(failure, facts)) return { ending: "overflow" };
    if (!facts.armWorks && (failure.hint === "key" || failure.hint === "setting")) return this.#giveUp(failure);
    if (!this.#probe) {
      const mayRetry = this.#hasRetriesLeft(failure) && (await lossesAtLimit(this.#caller)) === undefined;
      if (mayRetry) return { act: () => this.#wait(failure.kind, null, { shared: false }) };
      return { act: () => this.#probeAfterRefusal(failure) };
    }
    const verdict = verdictOn(failure, facts);
    if (verdict !== "doubt") return { ending: verdict };
    const { endpoint } = this.#sender;
    return { act: () => doubt(this.#caller, doubtAbout(facts, endpoint.origin, quoteAnswer(failure, endpoint))) };
  }

  /** Where a limit holds one large request back for over a minute and lets a tiny one through, waiting will not help. */
  #afterRateLimit(failure: CallFailure, { largest, armWorks }: RefusalFacts): Next {
    if (this.#probe === "answered") return this.#tooLarge(failure);
    const hasLasted = this.#waitedMs > RATE_WINDOW_MS || !this.#hasRetriesLeft(failure);
    if (largest && hasLasted && !this.#probe) return { act: () => this.#sendProbe() };
    return this.#retryOrGiveUp(failure, {
      shared: !(largest && armWorks) || this.#retries(failure.kind) < SHARED_WAITS,
    });
  }

  #retryOrGiveUp(failure: CallFailure, sharing: { shared: boolean }): Act {
    const { kind, retry_after_ms } = failure;
    if (!this.#hasRetriesLeft(failure) || (retry_after_ms ?? 0) > LONGEST_RETRY_AFTER_MS) return this.#giveUp(failure);
    return { act: () => checkLosses(this.#caller).then(() => this.#wait(kind, retry_after_ms, sharing)) };
  }

  /** Doing without a part is worth a try only if it changes the request. */
  #partToDrop({ failure, body }: FailedAttempt): Feature | undefined {
    const without = (part: Feature) => JSON.stringify(this.#call.body(new Set([...this.#sender.unsupported, part])));
    return suspects(failure, body).find((part) => without(part) !== JSON.stringify(body));
  }

  /** A `shared` wait holds back every worker's calls to this model. */
  async #wait(kind: CallFailure["kind"], askedMs: number | null, { shared }: { shared: boolean }): Promise<void> {
    const { backoff, signal } = this.#caller;
    const ms = askedMs ?? Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** this.#retries(kind)) * (1 - Math.random() / 4);
    this.#failed.push(kind);
    // A server that asks for no wait at all must not be asked without end.
    this.#waitedMs += Math.max(ms, FIRST_WAIT_MS / 2);
    if (shared) await backoff.start(Math.max(1, Math.ceil(ms)));
    else await sleep(ms, undefined, { signal });
  }

  /** Pauses where the tiny request fares no better than the trial's. No refusal is judged during an outage. */
  async #probeAfterRefusal(refusal: CallFailure): Promise<void> {
    const { endpoint } = this.#sender;
    const failure = await this.#sendProbe();
    if (!failure) return;
    const isAlike = sameWords(quoteAnswer(failure, endpoint), quoteAnswer(refusal, endpoint));
    if (isAlike || failure.kind === "key" || failure.kind === "quota") throw this.#errorFor(failure);
    // A 500 may be about the probe itself, so it is not taken for an outage.
    if (failure.status === 500 || !OUTAGES.includes(failure.kind)) return;
    this.#probe = undefined;
    await this.#retryOrGiveUp(failure, { shared: failure.retry_after_ms !== null }).act();
  }

  async #sendProbe(): Promise<CallFailure | undefined> {
    const failure = await probe(this.#caller, this.#sender);
    this.#probe = failure ? "failed" : "answered";
    return failure;
  }

  #tooLarge(failure: CallFailure): Next {
    const { endpoint } = this.#sender;
    const advice = `A request of about ${this.#call.estimate} tokens is above the rate limit of ${endpoint.prefix}_API_KEY. Raise that limit.`;
    return { act: () => Promise.reject(new SetAside(`${advice}\n${quoteAnswer(failure, endpoint)}`)) };
  }

  #giveUp(failure: CallFailure): Act {
    return { act: () => Promise.reject(this.#errorFor(failure)) };
  }

  #errorFor(failure: CallFailure): Error {
    return errorFor(failure, this.#sender.endpoint, this.#caller.config.model.name);
  }

  #facts(failure: CallFailure): Promise<RefusalFacts> {
    return factsAbout(this.#caller, this.#call, quoteAnswer(failure, this.#sender.endpoint));
  }

  #hasRetriesLeft({ kind }: CallFailure): boolean {
    const isOutage = kind === "transient" || kind === "unreachable";
    return this.#retries(kind) < (RETRIES[kind] ?? 0) || (isOutage && this.#waitedMs < (this.#call.patience_ms ?? 0));
  }

  #retries(kind: CallFailure["kind"]): number {
    return this.#failed.filter((earlier) => earlier === kind).length;
  }
}
