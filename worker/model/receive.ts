import { createParser } from "eventsource-parser";
import type { Assembler, Body } from "./api.ts";
import { brokenConnection, HttpFailure } from "./failure.ts";

const LARGEST_REPLY = 16 * 1024 * 1024;
const DEEPEST_REPLY = 64;
/** After its last event, a stream is read to its end, so that the connection can be used again, but not for long. */
const LINGER_MS = 200;

export interface Received {
  /** The reply as the server would send it unstreamed. */
  whole: unknown;
  /** What the server sent: events, or JSON. */
  raw(): string;
}

/**
 * Reads an answer of status 200, whether or not it is a stream, and takes the key out of it.
 * An error in it throws `HttpFailure`, as does a broken connection; a reply that cannot be read throws `Error`.
 */
export async function receive(
  response: Response,
  assembler: Assembler,
  redact: (text: string) => string,
): Promise<Received> {
  const { text, opening, whole: assembled } = await readBody(response, assembler);
  if (opening.startsWith("<")) throw errorUnder200(text);
  const json = isJsonBody(opening) ? text : JSON.stringify(assembled());
  if (json === undefined) throw new Error("the stream ended before the reply did");
  if (json.length > LARGEST_REPLY) throw tooLarge();
  const redacted = redact(json);
  const whole = JSON.parse(redacted);
  // Gateways also report errors under status 200.
  const error = whole.error ?? whole.choices?.[0]?.error;
  if (error) throw errorUnder200(JSON.stringify({ error }));
  if (isDeeper(whole, DEEPEST_REPLY)) throw new Error(`it is nested more than ${DEEPEST_REPLY} deep`);
  // A key that is split over a stream's fragments cannot be taken out of them, so the whole reply stands in for them.
  return { whole, raw: () => (redacted === json ? redact(text) : redacted) };
}

export function isJsonBody(text: string): boolean {
  return /^\s*[{[]/.test(text);
}

async function readBody(response: Response, assembler: Assembler) {
  let closed = false;
  const parser = createParser({
    maxBufferSize: LARGEST_REPLY,
    onError({ type }) {
      if (type === "max-buffer-size-exceeded") throw tooLarge();
    },
    onEvent({ event: name, data }) {
      if (closed || data === "" || (name && assembler.skips?.(name))) return;
      if (data.trim() === "[DONE]") closed = true;
      else closed = assembler.add(eventOf(name, data));
    },
  });
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  const decoder = new TextDecoder();
  const giveUp = () => reader.cancel().catch(() => {});
  let text = "";
  let opening = "";
  let lingering: NodeJS.Timeout | undefined;
  try {
    for (;;) {
      const read = await reader.read().catch((error) => {
        if (!closed) throw brokenConnection(error);
      });
      if (!read || read.done) break;
      const part = decoder.decode(read.value, { stream: true });
      text += part;
      opening ||= part.trimStart();
      if (!isJsonBody(opening)) parser.feed(part);
      else if (text.length > LARGEST_REPLY) throw tooLarge();
      if (closed) lingering ??= setTimeout(giveUp, LINGER_MS);
    }
    // Some servers end the last event without its blank line.
    if (!isJsonBody(opening)) parser.feed("\n\n");
  } finally {
    clearTimeout(lingering);
    giveUp();
  }
  return { text, opening, whole: () => assembler.whole(closed) };
}

function eventOf(name: string | undefined, data: string): Body {
  if (name === "error") throw errorUnder200(data);
  const event = JSON.parse(data);
  if (event.error || event.type === "error" || event.choices?.[0]?.error) throw errorUnder200(data);
  return event;
}

function tooLarge(): Error {
  return new Error("it is larger than 16 MiB");
}

function errorUnder200(body: string): HttpFailure {
  return new HttpFailure({ status: 200, body, headers: {} });
}

export function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeper(inner, levels - 1));
}
