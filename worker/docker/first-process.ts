import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { readFileSync } from "node:fs";
import { packagePath } from "../../src/formats/installation.ts";
import { abortable } from "./abortable.ts";
import { TICK_MS } from "./awake.ts";
import { demultiplex, HeadAndTail, readReply, type Sink, splitLines } from "./framing.ts";
import { type Gauges, parseGauges } from "./gauges.ts";
import { quote, type Word } from "./quote.ts";
import type { RunningContainer } from "./start.ts";
import { Stopwatch } from "./stopwatch.ts";

/** It evaluates each request: a length on a line, then that much ASCII. */
export const FIRST_PROCESS = ["/bin/bash", "-c", 'while read -r n && read -rN "$n" request; do eval "$request"; done'];

/** How long a container may leave us waiting before it counts as dead. Ticks do not pass while we are suspended. */
const PATIENCE_TICKS = 300_000 / TICK_MS;

/** The container, or the stream into it, is gone. */
export class ContainerDied extends Error {}

/** The worker's end of the conversation with a container's first process. It takes one request at a time. */
export class FirstProcess {
  /** Aborts once the conversation is over, with the reason. */
  readonly ended: AbortSignal;
  readonly #ending = new AbortController();
  readonly #container: RunningContainer;
  readonly #readings = new EventEmitter<{ gauges: [Gauges] }>();
  readonly #ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  #readReply?: Sink;
  #gaugesOwed = 0;
  #silentTicks = 0;

  constructor(container: RunningContainer) {
    const { stream } = container;
    this.#container = container;
    this.ended = this.#ending.signal;
    const errors = new HeadAndTail(200);
    const stderr = splitLines((line) => {
      if (line.startsWith("gauges: ")) this.#onGauges(parseGauges(line));
      else if (line) errors.add(Buffer.from(`${line} `));
    });
    const stdout = (bytes: Buffer) => this.#readReply?.(bytes);
    stream.on("data", demultiplex(stdout, stderr));
    const died = () => {
      const said = errors.text().trim().replaceAll("\n", " ");
      this.end(new ContainerDied(`The task's container ended${said ? `: ${said}` : "."}`));
    };
    stream.on("end", died).on("close", died);
    if (stream.destroyed) died();
    this.load("worker/docker/first-process.sh");
  }

  /** Rejects the pending request, and every later one, with `reason`. */
  end(reason: unknown): void {
    clearInterval(this.#ticker);
    this.#ending.abort(reason);
    this.#container.stream.destroy();
  }

  /** Evaluates one of the package's scripts. */
  load(path: string): void {
    this.send(readFileSync(packagePath(path), "ascii").replaceAll("\r\n", "\n"));
  }

  /** Evaluates `script` and waits for nothing. */
  send(script: string): void {
    const { stream } = this.#container;
    // Each write wakes three processes on its way in, so requests that follow each other go as one.
    stream.cork();
    process.nextTick(() => stream.uncork());
    stream.write(`${script.length}\n${script}`);
  }

  /** Gives the output of one of our own shell functions. If that fails, the container ends. */
  async call(words: readonly Word[], input: readonly Buffer[] = []): Promise<Buffer> {
    const chunks: Buffer[] = [];
    await this.stream(words, input, (bytes) => chunks.push(bytes));
    return Buffer.concat(chunks);
  }

  /** Like `call`, for an output that may be too large to hold. */
  async stream(words: readonly Word[], input: readonly Buffer[], output: Sink): Promise<void> {
    const length = input.reduce((sum, bytes) => sum + bytes.length, 0);
    const reply = this.request("call", [String(length), ...words], output);
    for (const bytes of input) this.#container.stream.write(bytes);
    await reply;
  }

  /** Gives the status in the reply of the function `name`, whose first argument is the reply's marker. */
  request(name: string, words: readonly Word[], body: Sink): Promise<number> {
    const marker = randomUUID();
    const reply = readReply(marker, body);
    return this.#answer((resolve) => {
      this.#readReply = (chunk) => {
        const status = reply(chunk);
        if (status === undefined) return;
        this.#readReply = undefined;
        this.#silentTicks = 0;
        resolve(status);
      };
      this.send([name, marker, ...words.map(quote)].join(" "));
    });
  }

  /** A reading that is taken after this call. */
  gauges(): Promise<Gauges> {
    return this.#answer((resolve) => {
      let earlier = this.#gaugesOwed;
      const listener = (gauges: Gauges) => {
        if (earlier-- > 0) return;
        this.#readings.off("gauges", listener);
        resolve(gauges);
      };
      this.#readings.on("gauges", listener);
      this.#askForGauges();
    });
  }

  /** Counts the time that the container is given from now on. `onTick` is called at each reading. */
  stopwatch(onTick?: (elapsedMs: number) => void): { elapsed(): number } & Disposable {
    const watch = new Stopwatch();
    const listener = (gauges: Gauges) => {
      watch.observe(gauges);
      onTick?.(watch.elapsed());
    };
    this.#readings.on("gauges", listener);
    return { elapsed: () => watch.elapsed(), [Symbol.dispose]: () => void this.#readings.off("gauges", listener) };
  }

  #answer<Value>(ask: (resolve: (value: Value) => void) => void): Promise<Value> {
    return this.ended.aborted ? Promise.reject(this.ended.reason) : abortable(new Promise(ask), this.ended);
  }

  #askForGauges(): void {
    this.#gaugesOwed++;
    this.send("print_gauges");
  }

  #onGauges(gauges: Gauges): void {
    this.#gaugesOwed = Math.max(0, this.#gaugesOwed - 1);
    this.#silentTicks = 0;
    this.#readings.emit("gauges", gauges);
  }

  async #tick(): Promise<void> {
    if (this.#gaugesOwed === 0 && this.#readings.listenerCount("gauges") > 0) this.#askForGauges();
    const waiting = this.#gaugesOwed > 0 || this.#readReply;
    if (!waiting || ++this.#silentTicks < PATIENCE_TICKS) return;
    this.#silentTicks = 0;
    if (!(await this.#container.isPaused())) this.end(new ContainerDied("The task's container stopped answering."));
  }
}
