import type { Reply } from "../../../src/formats/calls.ts";
import { sha256 } from "../../../src/formats/hash.ts";
import { eventsOf, sinceRestart } from "../../../src/formats/journal.ts";
import type { NeutralRequest } from "../../model/api.ts";
import { callFor } from "../../model/encode.ts";
import { MeteredCalls } from "../../model/metered-call.ts";
import type { Caller } from "../../model/sender.ts";
import { CountWatch, HistoryCut } from "./count-watch.ts";

/** The model as our own agent asks it: one request at a time, whichever API the arm uses. */
export class MeteredModel {
  readonly #caller: Caller;
  readonly #calls: MeteredCalls;
  readonly #counts = new CountWatch();
  /** The last request that the server counted. */
  #counted?: { request: NeutralRequest; bytes: number; tokens: number };

  constructor(caller: Caller) {
    this.#caller = caller;
    this.#calls = new MeteredCalls(caller);
  }

  /**
   * Resolves once the journal has the `call`, or a `call_failed` that is an `overflow` or is `refused`.
   * `check` throws where no request may be sent.
   */
  async ask(request: NeutralRequest, check: () => Promise<void>): Promise<void> {
    const { journal } = this.#caller;
    const counted = this.#counted;
    const isExtension = counted?.request.messages.every((message, index) => message === request.messages[index]);
    let sentBytes = 0;
    try {
      await this.#calls.send({
        ...callFor(request, this.#caller),
        check,
        // What the server has counted needs no reserve of a token a byte.
        mostInput(bytes) {
          sentBytes = bytes;
          return counted && isExtension ? counted.tokens + Math.max(0, bytes - counted.bytes) : bytes;
        },
        accept: (reply, usage) => {
          if (usage && request.purpose === "agent") {
            this.#counts.check(request.messages, usage.input);
            this.#counted = { request, bytes: sentBytes, tokens: usage.input + usage.output };
          }
          return this.#withUniqueIds(reply);
        },
      });
    } catch (error) {
      // Earlier steps may have been cut too, by too little to notice, so the trial starts again.
      const begun = eventsOf(sinceRestart(journal.events), "call").length > 0;
      if (error instanceof HistoryCut && begun) await journal.append({ type: "restart", reason: error.message });
      throw error;
    }
  }

  /** Strict servers refuse a history in which an id is empty or repeats. A new id has the form that Mistral demands. */
  #withUniqueIds(reply: Reply): Reply {
    const earlier = eventsOf(sinceRestart(this.#caller.journal.events), "call");
    const taken = new Set(["", ...earlier.flatMap((call) => call.reply.tool_calls.map(({ id }) => id))]);
    const tool_calls = reply.tool_calls.map((call, index) => {
      const id = taken.has(call.id.trim()) ? sha256(`${earlier.length}/${index}`).slice(0, 9) : call.id;
      taken.add(id);
      return { ...call, id };
    });
    return { ...reply, tool_calls };
  }
}
