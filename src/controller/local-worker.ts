import { fork } from "node:child_process";
import { packagePath } from "../formats/installation.ts";
import { type KeptChild, keepRunning } from "./child.ts";

export const DEFAULT_CONCURRENCY = 4;

/** The same `swetrial worker` that a fleet runs. */
export function startLocalWorker(redis: string, concurrency = DEFAULT_CONCURRENCY): KeptChild {
  return keepRunning(
    () =>
      fork(packagePath("dist/src/cli/main.js"), ["worker", "--concurrency", String(concurrency)], {
        env: { ...process.env, SWETRIAL_REDIS_URL: redis },
        stdio: ["ignore", "ignore", "pipe", "ipc"],
        // Ctrl-C reaches the controller alone, which stops things in order.
        detached: true,
      }),
    (child) => child.kill(),
  );
}
