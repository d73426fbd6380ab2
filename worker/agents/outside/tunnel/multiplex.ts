import { Duplex, type Writable } from "node:stream";

// Carries many connections over one stream. Both ends of the tunnel use this file, so it imports only Node's modules.
// A frame is its kind (1 byte), its connection's number (4) and its length (4), and then that many bytes.

const [OPEN, DATA, CLOSE] = [1, 2, 3];
const HEADER_BYTES = 9;
const MOST_CONNECTIONS = 512;

/** One end of the stream. Its frames go to `output`. Closing either direction of a connection closes both. */
export class Multiplexer {
  readonly #output: Writable;
  readonly #onConnection?: (connection: Duplex) => void;
  readonly #connections = new Map<number, Duplex>();
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #filled = 0;
  #remaining = 0;
  #lastId = 0;

  constructor(output: Writable, onConnection?: (connection: Duplex) => void) {
    this.#output = output;
    this.#onConnection = onConnection;
  }

  /** The bytes that have arrived, and that their connections have not read yet. */
  get unread(): number {
    return [...this.#connections.values()].reduce((sum, connection) => sum + connection.readableLength, 0);
  }

  connect(): Duplex {
    this.#send(OPEN, ++this.#lastId);
    return this.#add(this.#lastId);
  }

  /** Takes the other end's bytes, however they are cut into chunks. It never holds a whole frame. */
  receive(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      if (this.#remaining > 0) {
        const bytes = chunk.subarray(at, at + this.#remaining);
        at += bytes.length;
        this.#remaining -= bytes.length;
        this.#connections.get(this.#header.readUInt32BE(1))?.push(bytes);
        continue;
      }
      const copied = chunk.copy(this.#header, this.#filled, at);
      at += copied;
      this.#filled = (this.#filled + copied) % HEADER_BYTES;
      if (this.#filled === 0) this.#onHeader(this.#header.readUInt8(0), this.#header.readUInt32BE(1));
    }
  }

  closeAll(): void {
    for (const connection of this.#connections.values()) connection.destroy();
  }

  #onHeader(kind: number, id: number): void {
    if (kind === DATA) this.#remaining = this.#header.readUInt32BE(5);
    if (kind === CLOSE) {
      this.#connections.get(id)?.push(null);
      this.#connections.delete(id);
    }
    if (kind !== OPEN || this.#connections.has(id)) return;
    if (this.#connections.size < MOST_CONNECTIONS) this.#onConnection?.(this.#add(id));
    else this.#send(CLOSE, id);
  }

  #add(id: number): Duplex {
    const close = () => this.#connections.delete(id) && this.#send(CLOSE, id);
    const connection = new Duplex({
      allowHalfOpen: false,
      read() {},
      writev: (writes, done) => this.#send(DATA, id, Buffer.concat(writes.map(({ chunk }) => chunk)), done),
      final(done) {
        close();
        this.push(null);
        done();
      },
      destroy(_, done) {
        close();
        done(null);
      },
    });
    this.#connections.set(id, connection);
    return connection;
  }

  #send(kind: number, id: number, bytes = Buffer.alloc(0), done?: () => void): void {
    const frame = Buffer.concat([Buffer.alloc(HEADER_BYTES), bytes]);
    frame.writeUInt8(kind, 0);
    frame.writeUInt32BE(id, 1);
    frame.writeUInt32BE(bytes.length, 5);
    this.#output.write(frame, () => done?.());
  }
}
