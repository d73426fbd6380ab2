import type { Reply } from "../../src/formats/calls.ts";
import { Pause } from "../../src/formats/errors.ts";
import { hasReadableCall } from "../../src/formats/evidence.ts";
import { type EventOf, eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import type { Caller } from "./caller.ts";
import { doubt } from "./doubt.ts";
import type { Message } from "./request.ts";

// An experiment assumes that the model reads all that it is sent, and that its tool calls reach us.
// Where a server breaks either, the result would say nothing about the model.

/** The server reads less than it is sent. */
export class HistoryCut extends Pause {}

/** About 2,000 tokens. */
const TELLING_GROWTH_BYTES = 8000;
/** Tokenizers split text at least about this finely. */
const PIECE = /[\p{L}\p{N}]{1,12}|[^\s\p{L}\p{N}]{1,64}/gu;

interface Size {
  bytes: number;
  pieces: number;
}

/** Checks that the server's count of the input grows with the history. */
export class CountWatch {
  readonly #sizes = new WeakMap<Message, Size>();
  /** The requests that the current one extends, and the server's counts of them. */
  #earlier: (Size & { tokens: number })[] = [];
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
  #sizeOf(message: Message): Size {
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

/** The trial's replies, where it has some and none of them held a tool call that could be read. */
function unreadReplies({ journal }: Caller): EventOf<"call">[] {
  const calls = eventsOf(sinceRestart(journal.events), "call").filter(({ purpose }) => purpose === "agent");
  return calls.some(({ reply }) => hasReadableCall(reply)) ? [] : calls;
}

/** For before an `exit`: a trial with no readable call is scored only if its arm has had one. */
export async function checkToolCalls(caller: Caller): Promise<void> {
  const replies = unreadReplies(caller);
  const telling = replies.find(({ reply }) => reply.cut_off || CALL_AS_TEXT.test(reply.text)) ?? replies[0];
  if (!telling) return;
  if ((await caller.evidence()).readable_at !== null) return;
  await doubt(caller, `No reply in this arm has held a tool call that could be read. ${whyNoCall(telling)}`);
}

/** For before a trial resumes: replies from a run in which no call could be read are the server's, and are dropped. */
export async function dropUnreadReplies(caller: Caller): Promise<void> {
  const last = unreadReplies(caller).at(-1);
  if (!last) return;
  const { since, readable_at } = await caller.evidence();
  if (last.at >= since || (readable_at ?? Infinity) < last.at) return;
  await caller.journal.append({ type: "restart", reason: "No tool call of the arm could be read in the earlier run." });
}

const CALL_AS_TEXT = /<[^>\s]{0,12}(tool.call|function|invoke|python_tag)|\[TOOL_CALLS\]|"name": ?"(bash|submit)"/i;
const LONGEST_SAMPLE = 200;

/** The likeliest cause of a reply with no readable tool call, and its fix. */
export function whyNoCall({ reply, unreadable }: Pick<EventOf<"call">, "reply" | "unreadable">): string {
  if (reply.cut_off) return "The reply was cut off at the output cap. Raise model.max_output_tokens.";
  const parser =
    "Check the server's tool-call parser and chat template (vLLM: --tool-call-parser; llama.cpp: --jinja).";
  if (unreadable !== undefined) return `The server could not parse the call. ${parser}\n${unreadable}`;
  const text =
    reply.text || reply.tool_calls.map((call) => `${call.name} ${call.arguments}`).join(" ") || reply.reasoning;
  const cause = CALL_AS_TEXT.test(reply.text + reply.reasoning)
    ? "The server left the call as text."
    : "The model may not be able to call tools.";
  return `${cause} ${parser}\nThe reply: ${text.replace(/\s+/g, " ").slice(0, LONGEST_SAMPLE)}`;
}
