import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { Worker } from "node:worker_threads";
import { messageOf, Refusal } from "../formats/errors.ts";
import { packagePath } from "../formats/installation.ts";
import { LOOPBACK, servePage } from "../viewer/live/server.ts";
import { Watch } from "../viewer/live/watch.ts";
import { locate } from "./project.ts";
import { fileNamedBy, type ReportOptions } from "./report.ts";
import type { ThreadInput, ThreadOutput } from "./view-thread.ts";

const MAX_PORT = 65_535;

export interface ViewOptions extends ReportOptions {
  /** 0 for any that is free. */
  port?: number;
  /** A fleet's Redis, whose workers are then listed. */
  redis?: string;
}

export interface Viewer extends AsyncDisposable {
  url: string;
}

/** Serves the report on this machine until the viewer is disposed of, and keeps it up to date. Writes nothing. */
export async function view(target: string, { port, redis, ...options }: ViewOptions = {}): Promise<Viewer> {
  if (port !== undefined && !(Number.isInteger(port) && port >= 0 && port <= MAX_PORT)) {
    throw new Refusal(`--port takes a whole number up to ${MAX_PORT}, or 0 for any free port.`);
  }
  const isExperiment = target !== "published" && fileNamedBy(target, options) === undefined;
  const experiment = isExperiment ? locate(target, options) : null;
  const workerData: ThreadInput = { target, options, isExperiment };
  const thread = new Worker(packagePath("dist/src/api/view-thread.js"), { workerData, execArgv: [] });
  try {
    const [first] = (await once(thread, "message")) as [ThreadOutput];
    if ("problem" in first) throw first.refused ? new Refusal(first.problem) : new Error(first.problem);
    const watch = new Watch(experiment, redis, first.snapshot);
    thread.on("message", (next: ThreadOutput) => watch.update("problem" in next ? next.problem : next.snapshot));
    thread.on("error", (error) => watch.update(messageOf(error)));
    const server = await servePage(watch, port);
    return {
      url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/`,
      async [Symbol.asyncDispose]() {
        server.close();
        server.closeAllConnections();
        await thread.terminate();
      },
    };
  } catch (error) {
    await thread.terminate();
    throw error;
  }
}
