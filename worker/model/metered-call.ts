import type { Reply, Usage } from "../../src/formats/calls.ts";
import { messageOf } from "../../src/formats/errors.ts";
import type { EventOf } from "../../src/formats/journal.ts";
import { costDue } from "../../src/formats/spend.ts";
import { quoteAnswer } from "./explain.ts";
import { blamesOutput } from "./failure.ts";
import { isCutOff, isKnownFinish } from "./finish.ts";
import { checkLosses } from "./losses.ts";
import { Retries } from "./retries.ts";
import { type AnsweredAttempt, type Caller, CallSender, type FailedAttempt, type ModelCall } from "./sender.ts";

// This folder calls models, for our own agent and for the relay of outside agents. Every call is metered here:
//   sender.ts    reserves its worst cost and sends it, through endpoint.ts, http.ts and receive.ts
//   failure.ts   sorts an error, and finish.ts a reply that did not end properly
//   retries.ts   decides what follows a failure, with refusals.ts, probe.ts and losses.ts
// chat.ts, responses.ts and messages.ts know one API each, and encode.ts writes our own agent's requests with them.

export interface MeteredCall extends ModelCall {
  /** Throws where no request may be sent. */
  check?(): Promise<void>;
  /** Mends a reply before it is journalled, or throws where the reply must not count. */
  accept?(reply: Reply, usage: Usage | null): Reply;
}

type NewCallEvent = Omit<EventOf<"call">, "at">;
/** The server's answer, without the key. A status of 200 is for an error that came in or as a reply. */
type ServerError = { status: number; body: string };

/** How a call ended. Each ending is in the journal. `raw` is what the server sent: events, or JSON. */
export type CallOutcome =
  | { call: NewCallEvent; raw: string; whole: unknown }
  /** The server could not read the model's tool call. It is journalled as a `call`, with an empty reply. */
  | { unreadable: ServerError }
  | { overflow: ServerError }
  /** The trial must end as `refused`. */
  | { refused: ServerError };

/** One trial's model calls, which may overlap. */
export class MeteredCalls {
  readonly #caller: Caller;
  readonly #sender: CallSender;

  constructor(caller: Caller) {
    this.#caller = caller;
    this.#sender = new CallSender(caller);
  }

  /** Throws `Pause`, `SetAside` or a fault where the server gives nothing that can be held against the trial. */
  async send(call: MeteredCall): Promise<CallOutcome> {
    const { backoff, signal } = this.#caller;
    const sender = this.#sender;
    const retries = new Retries(this.#caller, sender, call);
    await checkLosses(this.#caller);
    for (;;) {
      await backoff.wait(signal);
      await call.check?.();
      const attempt = await sender.attempt(call);
      if (!attempt.failure) return this.#answered(call, attempt);
      const { failure } = attempt;
      const said = { status: failure.status ?? 502, body: sender.endpoint.redactError(failure.body) };
      if (failure.kind === "bad_tool_call") return this.#unreadable(call, attempt, said);
      const next = await retries.after(attempt);
      if ("act" in next) {
        await sender.noteFailure(attempt);
        await next.act();
      } else if ("unsupported" in next) {
        await sender.noteFailure(attempt, next);
      } else if (next.ending === "refused") {
        await sender.noteFailure(attempt, { refused: true });
        return { refused: said };
      } else {
        const size = { input: call.estimate, output: call.max_output_tokens, output_blamed: blamesOutput(failure) };
        await sender.noteFailure(attempt, { overflow: true, size });
        return { overflow: said };
      }
    }
  }

  async #answered(call: MeteredCall, { tie, ms, decoded, received }: AnsweredAttempt): Promise<CallOutcome> {
    const { journal, config } = this.#caller;
    const { finish, served } = decoded;
    const usage = decoded.usage?.input ? decoded.usage : null;
    const tool_calls = decoded.reply.tool_calls.map((one) => ({ ...one, arguments: one.arguments || "{}" }));
    let reply: Reply = { ...decoded.reply, tool_calls, cut_off: isCutOff(decoded, call.max_output_tokens) };
    try {
      reply = call.accept?.(reply, usage) ?? reply;
    } catch (error) {
      const failure = { status: null, body: messageOf(error), possibly_billed: !usage, usage: usage ?? undefined };
      await this.#sender.noteFailure({ tie, failure });
      throw error;
    }
    const { purpose, estimate } = call;
    const cost = costDue({ usage }, config.model.prices);
    const details = { served, finish: isKnownFinish(finish) ? undefined : finish };
    const event: NewCallEvent = { type: "call", ...tie, purpose, reply, usage, cost, estimate, ms, ...details };
    await journal.append(event);
    return {
      call: event,
      whole: received.whole,
      get raw() {
        return received.raw();
      },
    };
  }

  async #unreadable(
    { purpose, estimate }: ModelCall,
    { tie, ms, failure }: FailedAttempt,
    said: ServerError,
  ): Promise<CallOutcome> {
    const reply = { text: "", reasoning: "", tool_calls: [], cut_off: false };
    const bill = { usage: failure.usage ?? null, unreadable: quoteAnswer(failure, this.#sender.endpoint) };
    const cost = costDue(bill, this.#caller.config.model.prices);
    await this.#caller.journal.append({ type: "call", ...tie, purpose, reply, ...bill, cost, estimate, ms });
    return { unreadable: said };
  }
}
