import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { MAIN } from "./swetrial.ts";

const MOST_RUNS = 100;

/** A controller and its workers, each started again when it is killed. */
export class Fleet {
  /** Every process that was seen: the commands and their children. */
  readonly pids = new Set<number>();
  readonly workers: ChildProcess[];
  controller?: ChildProcess;
  /** What each run that ended by itself with trials missing said. */
  readonly unfinished: string[] = [];
  /** The last words of each worker that ended though nobody had killed it. */
  readonly crashes: string[] = [];
  readonly #place: { cwd: string; env: NodeJS.ProcessEnv };

  constructor(cwd: string, env: NodeJS.ProcessEnv, workers: number) {
    this.#place = { cwd, env: { ...process.env, ...env } };
    this.workers = Array.from({ length: workers }, () => this.#startWorker());
  }

  /** Repeats the one command until it succeeds. */
  async run(): Promise<void> {
    for (let runs = 0; runs < MOST_RUNS; runs++) {
      const args = [MAIN, "run", "bench", "--split", "formal"];
      const child = spawn(process.execPath, args, { ...this.#place, stdio: ["ignore", "ignore", "pipe"] });
      this.controller = child;
      this.#note(child);
      const [said, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
      if (code === 0) return;
      if (code === 2) throw new Error(said);
      if (code === 1) this.unfinished.push(said.trim().split("\n").slice(-2).join(" "));
    }
    throw new Error(`The run did not finish: ${this.unfinished.at(-1)}`);
  }

  killWorker(index: number): boolean {
    const worker = this.workers[index];
    if (!worker) return false;
    this.#note(worker);
    this.workers[index] = this.#startWorker();
    return worker.kill("SIGKILL");
  }

  async freezeWorker(index: number, ms: number): Promise<boolean> {
    const worker = this.workers[index];
    if (!worker?.kill("SIGSTOP")) return false;
    await sleep(ms);
    worker.kill("SIGCONT");
    return true;
  }

  async stop(): Promise<void> {
    for (const worker of this.workers) this.#note(worker);
    await Promise.all(this.workers.splice(0).map((worker) => worker.kill() && once(worker, "exit")));
  }

  survivors(): number[] {
    return [...this.pids].filter(isAlive);
  }

  #startWorker(): ChildProcess {
    const args = [MAIN, "worker", "--concurrency", "3"];
    const worker = spawn(process.execPath, args, { ...this.#place, stdio: ["ignore", "ignore", "pipe"] });
    Promise.all([text(worker.stderr), once(worker, "exit")]).then(([said, [code]]) => {
      const index = this.workers.indexOf(worker);
      if (!code || index < 0) return;
      // A worker that starts while Redis is down rightly refuses to. A fleet's supervisor would start it again.
      if (said.includes("Cannot use Redis")) this.workers[index] = this.#startWorker();
      else this.crashes.push(said.slice(-2000));
    });
    return worker;
  }

  #note({ pid }: ChildProcess): void {
    const children = readProcess(pid, `task/${pid}/children`).match(/\d+/g) ?? [];
    for (const each of [pid, ...children]) this.pids.add(Number(each));
  }
}

export function isAlive(pid: number): boolean {
  return /^State:\s+[^Z\s]/m.test(readProcess(pid, "status"));
}

function readProcess(pid: number | undefined, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}
