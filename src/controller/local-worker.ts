import { type ChildProcess, fork } from "node:child_process";
import { totalmem } from "node:os";
import { packagePath } from "../formats/installation.ts";
import { type KeptChild, keepRunning } from "./child.ts";

export interface LocalWorker extends KeptChild {
  /** Until this, the worker only loads: Redis may not be up yet, or may still hold an earlier run's jobs. */
  begin(): void;
}

/** The same `swetrial worker` that a fleet runs. */
export function startLocalWorker(redis: string, concurrency: number | undefined): LocalWorker {
  const options = concurrency === undefined ? [] : ["--concurrency", String(concurrency)];
  let begin = () => {};
  const begun = new Promise<void>((resolve) => {
    begin = resolve;
  });
  function start(): ChildProcess {
    const child = fork(packagePath("dist/src/cli/main.js"), ["worker", ...options], {
      // A channel does not tell the worker that it is local, since process managers give one too.
      env: { ...process.env, SWETRIAL_REDIS_URL: redis, SWETRIAL_LOCAL_WORKER: "1" },
      // Every open trial's journal is in its heap, and Node's own limit is for a few.
      execArgv: [`--max-old-space-size=${Math.floor(totalmem() / 2 ** 20)}`],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      // Ctrl-C reaches the controller alone, which stops things in order.
      detached: true,
    });
    // A child that has ended cannot be told, and `keepRunning` deals with its end.
    begun.then(() => child.connected && child.send("begin", () => {}));
    return child;
  }
  return { ...keepRunning({ start, stop: (child) => child.kill(), explain }), begin };
}

function explain(cause: string): string {
  const advice = /memory/i.test(cause) ? " Free some memory, or give a lower --concurrency." : "";
  return `The worker stopped. ${cause}${advice}`;
}
