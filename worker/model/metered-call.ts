import { setTimeout as sleep } from "node:timers/promises";
import type { Feature, Reply } from "../../src/formats/calls.ts";
import { SetAside } from "../../src/formats/evidence.ts";
import { type EventOf, eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import { costDue } from "../../src/formats/spend.ts";
import type { Decoded } from "./api.ts";
import { type Attempt, type Call, Sender } from "./attempt.ts";
import { type Caller, evidenceOf } from "./caller.ts";
import { doubt } from "./doubt.ts";
import { errorFor, quote } from "./explain.ts";
import { blamesOutput, type Failure, isCutOff, isKnownFinish, suspects } from "./failure.ts";
import { doubtAbout, isPlainOverflow, probe, sameWords, standingOf, verdictOn } from "./refusals.ts";

// This folder calls models. Here is the one metered call: reserve, send, retry, classify, price, journal.
// Our own agent uses it through model.ts, and the relay of outside agents uses it directly. Each API has one file.

export { MeteredModel } from "./model.ts";

const RETRIES: Partial<Record<Failure["kind"], number>> = { transient: 5, unreachable: 5, rate_limit: 100, refusal: 4 };
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 30_000;
/** A server that asks for a longer wait has a quota to restore, which is worth telling a person. */
const LONGEST_RETRY_AFTER_MS = 60 * 60_000;
/** A limit of tokens a minute lets any request through within this time, unless the request alone is above it. */
const RATE_WINDOW_MS = 90_000;

export interface MeteredCall extends Call {
  /** Throws where no request may be sent. */
  check?(): Promise<void>;
  /** Mends a reply before it is journalled, or throws where the reply must not count. */
  accept?(reply: Reply, decoded: Decoded): Reply;
}

type CallEvent = Omit<EventOf<"call">, "at">;
/** The server's answer, without the key. A status of 200 is for an error that came in or as a reply. */
type Said = { status: number; body: string };

/** How a call ended. Each ending is in the journal. `raw` is what the server sent: events, or JSON. */
export type Outcome =
  | { call: CallEvent; raw: string; whole: unknown }
  /** The server could not read the model's tool call. It is journalled as a `call`, with an empty reply. */
  | { unreadable: Said }
  | { overflow: Said }
  /** The trial must end as `refused`. */
  | { refused: Said };

/** How far the retries of one call have come. */
interface Tries {
  failed: Failure["kind"][];
  waitedMs: number;
  probed: boolean;
}

/** What follows a failed attempt. */
type Next = "overflow" | "refused" | "retry" | "probe" | { unsupported: Feature } | { stop(): Promise<never> };

/** One trial's model calls, which may overlap. */
export class MeteredCalls {
  readonly #caller: Caller;
  readonly #sender: Sender;

  constructor(caller: Caller) {
    this.#caller = caller;
    this.#sender = new Sender(caller);
  }

  /** Throws `Pause`, `SetAside` or a fault where the server gives nothing that can be held against the trial. */
  async send(call: MeteredCall): Promise<Outcome> {
    const { backoff, signal } = this.#caller;
    const tries: Tries = { failed: [], waitedMs: 0, probed: false };
    await this.#checkLosses();
    for (;;) {
      await backoff.wait(signal);
      await call.check?.();
      const attempt = await this.#sender.attempt(call);
      if (!attempt.failure) return this.#answered(call, attempt);
      const { failure } = attempt;
      const said = { status: failure.status ?? 502, body: this.#sender.endpoint.redactError(failure.body) };
      if (failure.kind === "bad_tool_call") return this.#unreadable(call, attempt, said);
      const next = await this.#decide(call, attempt, tries);
      await this.#noteFailure(call, attempt, next);
      if (next === "overflow") return { overflow: said };
      if (next === "refused") return { refused: said };
      if (next === "retry") await this.#wait(failure, tries);
      else if (next === "probe") await this.#probe(failure, tries);
      else if ("stop" in next) return next.stop();
      else this.#sender.unsupported.add(next.unsupported);
    }
  }

  async #answered(
    call: MeteredCall,
    { tie, ms, decoded, received }: Attempt & { failure?: undefined },
  ): Promise<Outcome> {
    const { journal, config } = this.#caller;
    const { finish, served } = decoded;
    const usage = decoded.usage?.input ? decoded.usage : null;
    const cost = costDue({ usage }, config.model.prices);
    const tool_calls = decoded.reply.tool_calls.map((one) => ({ ...one, arguments: one.arguments || "{}" }));
    let reply: Reply = { ...decoded.reply, tool_calls, cut_off: isCutOff(finish) };
    try {
      reply = call.accept?.(reply, decoded) ?? reply;
    } catch (error) {
      const failed = { message: (error as Error).message, overflow: false, possibly_billed: !usage };
      await journal.append({ type: "call_failed", ...tie, ...failed, ...(usage && { usage, cost }) });
      throw error;
    }
    const { purpose, estimate } = call;
    const details = { served, finish: isKnownFinish(finish) ? undefined : finish };
    const event: CallEvent = { type: "call", ...tie, purpose, reply, usage, cost, estimate, ms, ...details };
    await journal.append(event);
    return { call: event, ...received };
  }

  async #unreadable({ purpose, estimate }: Call, { tie, ms, failure }: Attempt & { failure: Failure }, said: Said) {
    const reply = { text: "", reasoning: "", tool_calls: [], cut_off: false };
    const bill = { usage: failure.usage ?? null, unreadable: quote(failure, this.#sender.endpoint) };
    const cost = costDue(bill, this.#caller.config.model.prices);
    await this.#caller.journal.append({ type: "call", ...tie, purpose, reply, ...bill, cost, estimate, ms });
    return { unreadable: said };
  }

  async #decide(call: Call, { failure, body }: Attempt & { failure: Failure }, tries: Tries): Promise<Next> {
    const { endpoint, unsupported } = this.#sender;
    const { kind, hint } = failure;
    if (kind === "overflow") return "overflow";
    // Doing without a part is worth a try only if it changes the request.
    const changes = (part: Feature) =>
      JSON.stringify(call.body(new Set([...unsupported, part]))) !== JSON.stringify(body);
    const suspect = suspects(failure, body).find(changes);
    if (suspect) return { unsupported: suspect };

    const said = quote(failure, endpoint);
    const standing = await standingOf(this.#caller, call, said);
    const stopWith = (error: Error) => ({ stop: () => Promise.reject(error) });
    const giveUp = stopWith(errorFor(failure, endpoint, this.#caller.config.model.name));
    const retriesLeft = retriesOf(tries, kind) < (RETRIES[kind] ?? 0);
    const isOutsized =
      kind === "rate_limit" && standing.armWorks && standing.largest && tries.waitedMs > RATE_WINDOW_MS;
    if (kind === "too_large" || isOutsized) {
      const advice = `A request of about ${call.estimate} tokens is above the rate limit of ${endpoint.prefix}_API_KEY. Raise that limit.`;
      return stopWith(new SetAside(`${advice}\n${said}`));
    }
    if (kind !== "refusal")
      return retriesLeft && (failure.retry_after_ms ?? 0) <= LONGEST_RETRY_AFTER_MS ? "retry" : giveUp;

    if (isPlainOverflow(failure, standing)) return "overflow";
    if (!standing.armWorks && (hint === "key" || hint === "setting")) return giveUp;
    // The last try comes after the probe, or a fault that had just passed would be taken for the trial's own.
    if (!tries.probed) return retriesLeft && !(await this.#lossesAtLimit()) ? "retry" : "probe";
    const verdict = verdictOn(failure, standing);
    if (verdict !== "doubt") return verdict;
    return {
      stop: async () =>
        doubt(this.#caller, await evidenceOf(this.#caller), doubtAbout(standing, endpoint.origin, said)),
    };
  }

  async #noteFailure(call: Call, { tie, failure }: Attempt & { failure: Failure }, next: Next): Promise<void> {
    const { usage, possibly_billed } = failure;
    const size = { input: call.estimate, output: call.max_output_tokens, output_blamed: blamesOutput(failure) };
    await this.#caller.journal.append({
      type: "call_failed",
      ...tie,
      ...(usage && { usage, cost: costDue({ usage }, this.#caller.config.model.prices) }),
      message: quote(failure, this.#sender.endpoint),
      overflow: next === "overflow",
      possibly_billed,
      ...(next === "overflow" && { size }),
      ...(next === "refused" && { refused: true }),
      ...(typeof next === "object" && "unsupported" in next && next),
    });
  }

  async #wait({ kind, retry_after_ms }: Failure, tries: Tries): Promise<void> {
    const { backoff, signal } = this.#caller;
    if (kind !== "refusal") await this.#checkLosses();
    const usual = Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** retriesOf(tries, kind)) * (1 - Math.random() / 4);
    const asked = kind === "refusal" ? null : retry_after_ms;
    const ms = asked ?? usual;
    tries.failed.push(kind);
    tries.waitedMs += ms;
    if (kind === "rate_limit" || asked !== null) await backoff.start(Math.max(1, Math.ceil(ms)));
    else await sleep(ms, undefined, { signal });
  }

  /** Pauses where a tiny request is refused as the trial's was. */
  async #probe(refusal: Failure, tries: Tries): Promise<void> {
    const { endpoint } = this.#sender;
    const failure = await probe(this.#caller, this.#sender);
    tries.probed = true;
    const isBlocker = failure?.kind === "key" || failure?.kind === "quota";
    if (failure && (isBlocker || sameWords(quote(failure, endpoint), quote(refusal, endpoint)))) {
      throw errorFor(failure, endpoint, this.#caller.config.model.name);
    }
  }

  async #checkLosses(): Promise<void> {
    const losses = await this.#lossesAtLimit();
    if (!losses) return;
    throw new SetAside(
      `Calls that failed may have been billed $${losses.dollars.toFixed(2)}, which reaches limits.cost_per_task, so ` +
        `no more are sent in this run. Check the server and any gateway before it.\n${losses.last}`,
    );
  }

  /** What failed calls may have cost in this run, where that has reached the trial's own limit. */
  async #lossesAtLimit() {
    const { journal, config } = this.#caller;
    const limit = config.limits.cost_per_task ?? Infinity;
    const lossOf = (failed: EventOf<"call_failed">) =>
      failed.cost ?? (failed.possibly_billed ? (failed.reserved ?? 0) : 0);
    const total = (failures: EventOf<"call_failed">[]) => failures.reduce((sum, failed) => sum + lossOf(failed), 0);
    const failures = eventsOf(sinceRestart(journal.events), "call_failed").filter((failed) => !failed.overflow);
    if (total(failures) < limit) return undefined;
    const { since } = await evidenceOf(this.#caller);
    const dollars = total(failures.filter(({ at }) => at >= since));
    return dollars < limit ? undefined : { dollars, last: failures.at(-1)?.message };
  }
}

function retriesOf({ failed }: Tries, kind: Failure["kind"]): number {
  return failed.filter((earlier) => earlier === kind).length;
}
