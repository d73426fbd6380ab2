import type { Reply } from "../../../src/formats/calls.ts";
import { Pause } from "../../../src/formats/errors.ts";
import type { Message } from "../../model/api.ts";

// Some servers, such as Ollama, silently cut a prompt to their window. The result would then say nothing of the model.

/** The server reads less than it is sent. */
export class HistoryCut extends Pause {}

/** A history that has grown by this much, about 2,000 tokens, must have a larger count. */
const TELLING_GROWTH_BYTES = 8000;
/** Tokenizers split text at least about this finely. */
const PIECE = /[\p{L}\p{N}]{1,12}|[^\s\p{L}\p{N}]{1,64}/gu;

interface TextSize {
  bytes: number;
  pieces: number;
}

/** Checks that the server's count of the input grows with the history. */
export class CountWatch {
  readonly #sizes = new WeakMap<Message, TextSize>();
  /** The requests that the current one extends, and the server's counts of them. */
  #earlier: (TextSize & { tokens: number })[] = [];
  #last: readonly Message[] = [];

  check(messages: readonly Message[], tokens: number): void {
    const size = { bytes: 0, pieces: 0 };
    for (const { bytes, pieces } of messages.map((message) => this.#sizeOf(message))) {
      size.bytes += bytes;
      size.pieces += pieces;
    }
    // Many servers drop earlier reasoning at a user's message, and their count may then fall for good reason.
    const added = messages.slice(this.#last.length);
    const extendsLast = this.#last.every((message, index) => message === messages[index]);
    if (!extendsLast || added.some(({ role }) => role === "user")) this.#earlier = [];
    const isCut = [{ bytes: 0, pieces: 0, tokens: 0 }, ...this.#earlier].some(
      (before) =>
        size.bytes - before.bytes >= TELLING_GROWTH_BYTES && tokens - before.tokens < (size.pieces - before.pieces) / 2,
    );
    if (isCut) {
      const window = Math.max(tokens, ...this.#earlier.map((before) => before.tokens));
      throw new HistoryCut(
        `The server cuts the prompt to a context window of about ${window} tokens: it counted ${tokens} of about ` +
          `${Math.round(size.bytes / 4)} that were sent. Raise its window (for Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), ` +
          "or give the arm a context.limit below it.",
      );
    }
    this.#earlier.push({ ...size, tokens });
    this.#last = messages;
  }

  /** Reasoning is left out, since a server need not read it again. */
  #sizeOf(message: Message): TextSize {
    const known = this.#sizes.get(message);
    if (known) return known;
    const text = message.role === "assistant" ? visibleText(message.reply) : message.text;
    const size = { bytes: Buffer.byteLength(text), pieces: text.match(PIECE)?.length ?? 0 };
    this.#sizes.set(message, size);
    return size;
  }
}

function visibleText({ text, tool_calls }: Reply): string {
  return text + tool_calls.map((call) => call.arguments).join("");
}
