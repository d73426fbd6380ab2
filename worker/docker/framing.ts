const HEADER_BYTES = 8;
const STDERR = 2;
const STATUS_DIGITS = 3;
const MOST_LINE_CHARACTERS = 10_000;

export type Sink = (bytes: Buffer) => void;

/** Splits Docker's multiplexed stream, however it is cut into chunks, without holding a frame in memory. */
export function demultiplex(stdout: Sink, stderr: Sink): Sink {
  const header = Buffer.alloc(HEADER_BYTES);
  let filled = 0;
  let remaining = 0;
  return (chunk) => {
    for (let at = 0; at < chunk.length; ) {
      if (remaining === 0) {
        const copied = chunk.copy(header, filled, at);
        at += copied;
        filled = (filled + copied) % HEADER_BYTES;
        if (filled === 0) remaining = header.readUInt32BE(4);
      } else {
        const bytes = chunk.subarray(at, at + remaining);
        at += bytes.length;
        remaining -= bytes.length;
        (header[0] === STDERR ? stderr : stdout)(bytes);
      }
    }
  };
}

/**
 * Reads one reply: the marker, the body, the marker again and a status of three digits. What comes before it is left
 * over from an earlier command. The reader returns the status once it has arrived, and must not be called after that.
 */
export function readReply(marker: string, body: Sink): (chunk: Buffer) => number | undefined {
  let held: Buffer = Buffer.alloc(0);
  let markers = 0;
  return (chunk) => {
    held = Buffer.concat([held, chunk]);
    while (markers < 2) {
      const found = held.indexOf(marker);
      const end = found >= 0 ? found : Math.max(0, held.length - marker.length + 1);
      if (markers === 1) body(held.subarray(0, end));
      held = held.subarray(found >= 0 ? end + marker.length : end);
      if (found < 0) return undefined;
      markers += 1;
    }
    return held.length < STATUS_DIGITS ? undefined : Number(held.toString("latin1", 0, STATUS_DIGITS));
  };
}

/** Calls `onLine` for each line that has ended. A very long one loses its end. */
export function splitLines(onLine: (line: string) => void): Sink {
  let held = "";
  return (chunk) => {
    const lines = (held + chunk).split("\n");
    held = lines.pop()?.slice(0, MOST_LINE_CHARACTERS) ?? "";
    for (const line of lines) onLine(line);
  };
}

/** Keeps the first and the last `half` bytes of a stream of any length. */
export class HeadAndTail {
  readonly #half: number;
  readonly #head: Buffer[] = [];
  #tail: Buffer[] = [];
  #tailBytes = 0;
  #total = 0;

  constructor(half: number) {
    this.#half = half;
  }

  add(bytes: Buffer): void {
    const room = Math.max(0, this.#half - this.#total);
    this.#total += bytes.length;
    if (room > 0) this.#head.push(bytes.subarray(0, room));
    if (bytes.length <= room) return;
    this.#tail.push(bytes.subarray(room));
    this.#tailBytes += bytes.length - room;
    if (this.#tailBytes < 2 * this.#half) return;
    this.#tail = [Buffer.concat(this.#tail).subarray(-this.#half)];
    this.#tailBytes = this.#half;
  }

  bytes(): Buffer {
    const omitted = this.#total - 2 * this.#half;
    const gap = Buffer.from(omitted > 0 ? `\n[${omitted} bytes left out]\n` : "");
    return Buffer.concat([...this.#head, gap, Buffer.concat(this.#tail).subarray(-this.#half)]);
  }

  /** Invalid UTF-8 and NUL become U+FFFD. */
  text(): string {
    return String(this.bytes()).replaceAll("\0", "\uFFFD");
  }
}
