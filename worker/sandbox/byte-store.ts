import { hash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Chunks } from "../../src/formats/actions.ts";
import { eventsOf, type JournalEvent, type NewEvent } from "../../src/formats/journal.ts";

/** The most that one trial's journal holds of files, before compression and however often it restarts. */
export const STORE_BYTES = 32_000_000;
const EVENT_BYTES = 1_000_000;

const SMALLEST_CHUNK = 4096;
const LARGEST_CHUNK = 65_536;
/** A chunk ends where the rolling hash has this many leading zeros, which is once in 8 KB. */
const BOUNDARY_BITS = 13;
/** A fixed random number for each byte, as in the Gear hash of Xia and others (2014). */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => hash("sha1", String(byte), "buffer").readInt32BE());

/** Puts bytes in a journal, each chunk once. So a file that is edited, copied or moved costs only what is new in it. */
export class ByteStore {
  readonly #append: (event: NewEvent) => Promise<void>;
  /** From a chunk's hash to its number. */
  readonly #numbers = new Map<string, number>();
  #count = 0;
  #room = STORE_BYTES;
  #unwritten: Buffer[] = [];
  #unwrittenBytes = 0;

  constructor(events: readonly JournalEvent[], append: (event: NewEvent) => Promise<void>) {
    this.#append = append;
    for (const chunk of storedChunks(events)) this.#number(keyOf(chunk), chunk);
  }

  /** Null where there is no room for all of them. They are in the journal after the next `flush`. */
  async add(bytes: Buffer): Promise<Chunks | null> {
    const chunks = [...cut(bytes)].map((chunk) => [keyOf(chunk), chunk] as const);
    const fresh = new Map(chunks.filter(([key]) => !this.#numbers.has(key)));
    if (lengthOf(fresh.values()) > this.#room) return null;
    for (const [key, chunk] of fresh) {
      this.#number(key, chunk);
      // A copy, or a small chunk would keep a large file in memory.
      this.#unwritten.push(Buffer.from(chunk));
      this.#unwrittenBytes += chunk.length;
      if (this.#unwrittenBytes >= EVENT_BYTES) await this.flush();
    }
    const runs: Chunks = [];
    for (const [key] of chunks) {
      const [number, last] = [this.#numbers.get(key) ?? 0, runs.at(-1)];
      if (last && last[0] + last[1] === number) last[1]++;
      else runs.push([number, 1]);
    }
    return runs;
  }

  async flush(): Promise<void> {
    const chunks = this.#unwritten;
    if (chunks.length === 0) return;
    [this.#unwritten, this.#unwrittenBytes] = [[], 0];
    const data = deflateRawSync(Buffer.concat(chunks), { level: 1 }).toString("base64");
    await this.#append({ type: "bytes", sizes: chunks.map((chunk) => chunk.length), data });
  }

  #number(key: string, chunk: Buffer): void {
    this.#numbers.set(key, this.#count++);
    this.#room -= chunk.length;
  }
}

/** Gives saved bytes back in pieces, which are shared and not copied. */
export type ByteReader = (chunks: Chunks) => Buffer[];

export function byteReader(events: readonly JournalEvent[]): ByteReader {
  const stored = [...storedChunks(events)];
  return (chunks) => chunks.flatMap(([first, count]) => stored.slice(first, first + count));
}

export function lengthOf(pieces: Iterable<Buffer>): number {
  return [...pieces].reduce((sum, piece) => sum + piece.length, 0);
}

/** Groups `items`, in order, so that each group is within `most` or has one item. */
export function* batches<Item>(items: readonly Item[], sizeOf: (item: Item) => number, most: number) {
  let batch: Item[] = [];
  let size = 0;
  for (const item of items) {
    if (batch.length > 0 && size + sizeOf(item) > most) {
      yield batch;
      [batch, size] = [[], 0];
    }
    batch.push(item);
    size += sizeOf(item);
  }
  if (batch.length > 0) yield batch;
}

function* storedChunks(events: readonly JournalEvent[]) {
  for (const { sizes, data } of eventsOf(events, "bytes")) {
    const bytes = inflateRawSync(Buffer.from(data, "base64"));
    let at = 0;
    for (const size of sizes) {
      yield bytes.subarray(at, at + size);
      at += size;
    }
  }
}

/** Boundaries depend on the bytes near them, so an insertion moves none but its own. */
function* cut(bytes: Buffer) {
  for (let start = 0; start < bytes.length; ) {
    const end = boundaryAfter(bytes, start);
    yield bytes.subarray(start, end);
    start = end;
  }
}

function boundaryAfter(bytes: Buffer, start: number): number {
  const end = Math.min(bytes.length, start + LARGEST_CHUNK);
  let rolling = 0;
  for (let at = start + SMALLEST_CHUNK; at < end; at++) {
    rolling = ((rolling << 1) + (GEAR[bytes[at] as number] as number)) | 0;
    if (Math.clz32(rolling) >= BOUNDARY_BITS) return at + 1;
  }
  return end;
}

function keyOf(chunk: Buffer): string {
  return hash("sha256", chunk, "base64");
}
