import { fork } from "node:child_process";
import { totalmem } from "node:os";
import { packagePath } from "../formats/installation.ts";
import { type KeptChild, keepRunning } from "./child.ts";

/** The same `swetrial worker` that a fleet runs. */
export function startLocalWorker(redis: string, concurrency: number | undefined): KeptChild {
  const options = concurrency === undefined ? [] : ["--concurrency", String(concurrency)];
  return keepRunning({
    start: () =>
      fork(packagePath("dist/src/cli/main.js"), ["worker", ...options], {
        env: { ...process.env, SWETRIAL_REDIS_URL: redis },
        // Every open trial's journal is in its heap, and Node's own limit is for a few.
        execArgv: [`--max-old-space-size=${Math.floor(totalmem() / 2 ** 20)}`],
        stdio: ["ignore", "ignore", "pipe", "ipc"],
        // Ctrl-C reaches the controller alone, which stops things in order.
        detached: true,
      }),
    stop: (child) => child.kill(),
    explain: (cause) =>
      `The worker stopped. ${cause}${/memory/i.test(cause) ? " Free some memory, or give a lower --concurrency." : ""}`,
  });
}
