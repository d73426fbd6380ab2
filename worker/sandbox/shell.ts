import { randomUUID } from "node:crypto";
import type { Duplex } from "node:stream";
import { demultiplex, HeadAndTail, readReply } from "../docker/framing.ts";
import { type CommandResult, ContainerDied } from "./sandbox.ts";

/** The container's first process. It evaluates each request: a length on a line, then that much ASCII. */
export const SHELL_COMMAND = ["/bin/bash", "-c", 'while read -r n && read -rN "$n" request; do eval "$request"; done'];

const OUTPUT_HALF_BYTES = 100_000;
const KILLED = 137;
const CHECK_MS = 250;
/** How long past its due time a container may take before it counts as dead. */
const PATIENCE_MS = 300_000;

/** The worker's end of the conversation with shell.sh. It takes one request at a time. */
export class Shell {
  readonly #stream: Duplex;
  #pending?: { read(chunk: Buffer): void; reject(error: unknown): void };
  #ended?: { reason: unknown };

  constructor(stream: Duplex) {
    this.#stream = stream;
    const errors = new HeadAndTail(200);
    const stdout = (bytes: Buffer) => this.#pending?.read(bytes);
    const stderr = (bytes: Buffer) => errors.add(bytes);
    stream.on("data", demultiplex(stdout, stderr));
    const died = () => {
      const said = errors.text().trim().replaceAll("\n", " ");
      this.end(new ContainerDied(`The task's container ended${said ? `: ${said}` : "."}`));
    };
    stream.on("end", died).on("close", died);
    if (stream.destroyed) died();
  }

  get ended(): boolean {
    return this.#ended !== undefined;
  }

  /** Rejects the pending request, and every later one, with `reason`. */
  end(reason: unknown): void {
    this.#ended ??= { reason };
    this.#pending?.reject(this.#ended.reason);
    this.#stream.destroy();
  }

  /** Evaluates `script` and waits for nothing. */
  send(script: string): void {
    this.#stream.write(`${script.length}\n${script}`);
  }

  /** Gives the output of one of our own shell functions. If that fails, the container ends. */
  async call(words: readonly string[], input: Buffer = Buffer.alloc(0)): Promise<Buffer> {
    const chunks: Buffer[] = [];
    const reply = this.#request("call", [String(input.length), ...words], 0, (bytes) => chunks.push(bytes));
    if (input.length > 0) this.#stream.write(input);
    await reply;
    return Buffer.concat(chunks);
  }

  async run(command: string, seconds: number): Promise<CommandResult> {
    if (command.includes("\0")) {
      return { output: "bash: a command cannot hold a NUL byte\n", exit_code: 126, timed_out: false };
    }
    const output = new HeadAndTail(OUTPUT_HALF_BYTES);
    const due = performance.now() + seconds * 1000;
    let late = false;
    const checks = setInterval(() => {
      late = performance.now() >= due;
      this.send(late ? "kill_command" : "check_relay");
    }, CHECK_MS);
    try {
      const status = await this.#request("start_command", [command], seconds * 1000, (bytes) => output.add(bytes));
      const timed_out = late && status === KILLED;
      return { output: output.text(), exit_code: timed_out ? null : status, timed_out };
    } finally {
      clearInterval(checks);
      this.send("finish_command");
    }
  }

  #request(name: string, words: readonly string[], ms: number, body: (bytes: Buffer) => void): Promise<number> {
    if (this.#ended) return Promise.reject(this.#ended.reason);
    const marker = randomUUID();
    const reply = readReply(marker, body);
    const silent = () => this.end(new ContainerDied("The task's container stopped answering."));
    const deadline = setTimeout(silent, Math.min(ms + PATIENCE_MS, 2 ** 31 - 1));
    return new Promise<number>((resolve, reject) => {
      const read = (chunk: Buffer) => {
        const status = reply(chunk);
        if (status === undefined) return;
        this.#pending = undefined;
        resolve(status);
      };
      this.#pending = { read, reject };
      this.send([name, marker, ...words.map(quote)].join(" "));
    }).finally(() => clearTimeout(deadline));
  }
}

/** One bash word, in ASCII, whatever `text` holds. */
export function quote(text: string): string {
  const bytes = Buffer.from(text).toString("latin1");
  return `$'${bytes.replace(/[^ -~]|['\\]/g, octalEscape)}'`;
}

/** Both bash and git read this. */
export function octalEscape(byte: string): string {
  return `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
}
