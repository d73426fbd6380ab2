import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { z } from "zod";
import { packagePath } from "../../src/formats/installation.ts";
import { Outcome } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";
import { makeSocketFolder } from "../../src/queue/socket-folder.ts";
import { abortable } from "../docker/abortable.ts";
import { HeadAndTail } from "../docker/framing.ts";

/** The bridge sees these variables and no others, so no key or password. */
const PASSED_ON = ["PATH", "LD_LIBRARY_PATH"];

/** What the harness wants done to its container and, in the end, how the grading went. */
const HarnessCall = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("copy"), source: z.string(), target: z.string() }),
  z.object({ kind: z.literal("run"), words: z.array(z.string()), folder: z.string() }),
  z.object({ kind: z.literal("test"), command: z.string() }),
  z.object({ kind: z.literal("verdict"), outcome: Outcome, logs: z.string() }),
  z.object({ kind: z.literal("fault"), message: z.string() }),
]);
export type HarnessCall = z.infer<typeof HarnessCall>;

interface HarnessRequest {
  task: Task;
  patch: string;
  container: string;
  seconds: number;
}

/** One grading in the harness. Disposal ends it, and removes its files. */
export interface HarnessSession extends AsyncDisposable {
  /** Where the harness reads the output of a command. */
  outputFile: string;
  nextCall(): Promise<HarnessCall>;
  answer(reply: object): void;
}

/** One run of bridge.py. */
export class Bridge {
  /** Holds the socket and the folder of each grading, and goes with the process. */
  readonly #folder = makeSocketFolder();
  readonly #address = join(this.#folder, "harness.sock");
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #listening: Promise<unknown>;
  readonly #ending = new AbortController();

  constructor(python: string) {
    const passed = Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]]));
    // On macOS, looking up the system's proxies crashes a forked process.
    const env = { ...passed, PYTHON_DOTENV_DISABLED: "1", no_proxy: "*" };
    const script = packagePath("worker/grader/bridge.py");
    // Detached, so that Ctrl-C reaches the worker alone.
    this.#process = spawn(python, ["-I", "-X", "utf8", script, this.#address], { env, cwd: "/", detached: true });
    this.#listening = once(this.#process.stdout.resume(), "data");
    const errors = new HeadAndTail(1000);
    this.#process.stderr.on("data", (bytes) => errors.add(bytes));
    const end = (cause: string) => {
      const said = errors.text().trim().split("\n").at(-1);
      this.#ending.abort(new Error(`The harness's process ended (${cause}). ${said}`.trim()));
      this.#kill();
      rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
    };
    this.#process.on("error", (error) => end(error.message));
    this.#process.on("exit", (code, signal) => end(signal ?? `status ${code}`));
  }

  /** Aborts once the process has ended, with the cause. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  async begin(request: HarnessRequest): Promise<HarnessSession> {
    await abortable(this.#listening, this.ended);
    // The folder's name is the harness's run id.
    const folder = await mkdtemp(join(this.#folder, "run-"));
    // A socket that breaks also ends its lines.
    const socket = connect(this.#address).on("error", () => {});
    const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
    const answer = (reply: object) => void socket.write(`${JSON.stringify(reply, wellFormed)}\n`);
    answer({ ...request, folder });
    return {
      outputFile: join(folder, "output"),
      answer,
      async nextCall() {
        const line = await lines.next().catch(() => undefined);
        return line?.value
          ? HarnessCall.parse(JSON.parse(line.value))
          : { kind: "fault", message: "Its process was killed." };
      },
      async [Symbol.asyncDispose]() {
        socket.destroy();
        await rm(folder, { recursive: true, force: true, maxRetries: 3 });
      },
    };
  }

  async close(): Promise<void> {
    if (this.ended.aborted) return;
    this.#kill();
    await once(this.ended, "abort");
  }

  #kill(): void {
    try {
      if (this.#process.pid) process.kill(-this.#process.pid, "SIGKILL");
    } catch {
      // Nothing is left of its process group.
    }
  }
}

/** Half of a surrogate pair cannot be written as UTF-8. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? String(Buffer.from(value)) : value;
}
