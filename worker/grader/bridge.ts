import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { packagePath } from "../../src/formats/installation.ts";
import { HeadAndTail } from "../docker/framing.ts";

/** The bridge sees these variables and no others, so no key or password. */
const PASSED_ON = ["PATH", "LD_LIBRARY_PATH", "DOCKER_HOST", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"];

/** One run of bridge.py. */
export class Bridge {
  /** Holds the folder of each grading, and goes with the process. */
  readonly folder = mkdtempSync(join(tmpdir(), "swetrial-grading-"));
  /** Why it has ended. */
  failure?: Error;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #waiting = new Map<string, (failure?: Error) => void>();
  readonly #ended: Promise<void>;

  constructor(python: string) {
    const passed = Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]]));
    // On macOS, looking up the system's proxies crashes a forked process.
    const env = { ...passed, PYTHON_DOTENV_DISABLED: "1", no_proxy: "*" };
    const script = packagePath("worker/grader/bridge.py");
    // Detached, so that Ctrl-C reaches the worker alone.
    this.#process = spawn(python, ["-I", "-X", "utf8", script, this.folder], { env, cwd: "/", detached: true });
    const errors = new HeadAndTail(1000);
    this.#process.stderr.on("data", (bytes) => errors.add(bytes));
    this.#process.stdin.on("error", () => {});
    createInterface({ input: this.#process.stdout }).on("line", (line) => this.#waiting.get(line)?.());
    this.#ended = new Promise((resolve) => {
      const end = (cause: string) => {
        const said = errors.text().trim().split("\n").at(-1);
        this.failure = new Error(`The harness's process ended (${cause}). ${said}`.trim());
        for (const settle of this.#waiting.values()) settle(this.failure);
        this.#kill();
        rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
        resolve();
      };
      this.#process.on("error", (error) => end(error.message));
      this.#process.on("exit", (code, signal) => end(signal ?? `status ${code}`));
    });
  }

  /** Resolves when the grading in `folder` is over, however it went. */
  grade(folder: string): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    this.#process.stdin.write(`${folder}\n`);
    return new Promise<void>((resolve, reject) => {
      this.#waiting.set(folder, (failure) => (failure ? reject(failure) : resolve()));
    }).finally(() => this.#waiting.delete(folder));
  }

  async close(): Promise<void> {
    if (!this.failure) this.#kill();
    await this.#ended;
  }

  #kill(): void {
    try {
      if (this.#process.pid) process.kill(-this.#process.pid, "SIGKILL");
    } catch {
      // Nothing is left of its process group.
    }
  }
}
