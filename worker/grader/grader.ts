import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type Docker from "dockerode";
import { z } from "zod";
import type { GradingConfig } from "../../src/formats/config.ts";
import { Outcome, type Verdict } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";
import { abortable } from "../docker/abortable.ts";
import { asPause, readDockerConfig, throwAsPause } from "../docker/docker.ts";
import { HeadAndTail } from "../docker/framing.ts";
import { type Running, startContainer } from "../docker/start.ts";
import { Bridge } from "./bridge.ts";
import { flagsOf } from "./flags.ts";
import { ensureHarness } from "./harness.ts";

const FILE_HALF_BYTES = 2_500_000;
/** What a grading may take besides its tests. */
const OVERHEAD_MS = 600_000;

const Ending = z.union([z.object({ outcome: Outcome, logs: z.string() }), z.object({ fault: z.string() })]);

export interface Grading {
  task: Task;
  patch: string;
  imageId: string;
  config: GradingConfig;
  labels: Record<string, string>;
  signal: AbortSignal;
}

/** Gets the official harness's verdict. Whatever is the machine's doing, and not the patch's, throws. */
export class Grader implements AsyncDisposable {
  readonly #docker: Docker;
  #bridge?: Bridge;
  #closed = false;

  constructor(docker: Docker) {
    this.#docker = docker;
  }

  /** Loads the harness ahead of the first grading, which meets any failure again. */
  warm(): void {
    this.#liveBridge().catch(() => {});
  }

  async grade(grading: Grading): Promise<Omit<Verdict, "image">> {
    const { task, patch, signal } = grading;
    signal.throwIfAborted();
    if (patch === "") return { outcome: "empty_patch", flags: [], files: {} };
    const bridge = await abortable(this.#liveBridge(), signal);
    await using container = await startGradingContainer(this.#docker, grading);
    try {
      const graded = await abortable(
        whileAlive(container, grading, () => runHarness(bridge, container, grading)),
        signal,
      );
      return { ...graded, flags: flagsOf(patch, task) };
    } catch (error) {
      signal.throwIfAborted();
      await this.#docker.ping().catch(throwAsPause);
      throw asPause(error);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    await this.#bridge?.close();
  }

  async #liveBridge(): Promise<Bridge> {
    const python = await ensureHarness();
    if (this.#closed) throw new Error("The grader is closed.");
    if (!this.#bridge || this.#bridge.failure) this.#bridge = new Bridge(python);
    return this.#bridge;
  }
}

/** The harness's own container, with limits, and with `cat` where it has `tail -f /dev/null`. */
function startGradingContainer(docker: Docker, { imageId, config, labels }: Grading): Promise<Running> {
  return startContainer(docker, config, {
    Image: imageId,
    Cmd: ["cat"],
    Env: config.network ? proxyVariables() : [],
    Labels: labels,
    HostConfig: { NetworkMode: config.network ? "default" : "none", CapAdd: config.sys_admin ? ["SYS_ADMIN"] : [] },
  });
}

/** The harness's Docker client would set these, from the user's Docker settings. */
function proxyVariables(): string[] {
  const { proxies } = readDockerConfig();
  const settings = proxies[process.env.DOCKER_HOST ?? ""] ?? proxies.default ?? {};
  return ["http", "https", "ftp", "no"].flatMap((kind) => {
    const value = settings[`${kind}Proxy`];
    return value ? [`${kind}_proxy=${value}`, `${kind.toUpperCase()}_PROXY=${value}`] : [];
  });
}

/**
 * To the harness, a container that was killed looks like tests that failed. Nothing inside can kill the first process,
 * so a result counts only if that process still echoes afterwards.
 */
async function whileAlive<Result>({ stream }: Running, { config }: Grading, work: () => Promise<Result>) {
  const lost = new AbortController();
  const lose = () => lost.abort(new Error("The grading container was stopped from outside."));
  stream.on("end", lose).on("close", lose).resume();
  const late = () => lost.abort(new Error("The harness did not finish, long after the time limit of its tests."));
  const deadline = setTimeout(late, Math.min(config.seconds * 1000 + OVERHEAD_MS, 2 ** 31 - 1));
  try {
    if (stream.destroyed) lose();
    const result = await abortable(work(), lost.signal);
    stream.write("\n");
    await abortable(once(stream, "data"), lost.signal);
    return result;
  } finally {
    clearTimeout(deadline);
  }
}

async function runHarness(bridge: Bridge, container: Running, { task, patch, imageId, config }: Grading) {
  // The folder's name is the harness's run id.
  const folder = await mkdtemp(join(bridge.folder, "run-"));
  try {
    const request = { task: { ...task, image: imageId }, patch, container: container.id, ...config };
    // Half of a surrogate pair cannot be written as UTF-8.
    const wellFormed = (_key: string, value: unknown) =>
      typeof value === "string" ? String(Buffer.from(value)) : value;
    await writeFile(join(folder, "request.json"), JSON.stringify(request, wellFormed));
    await bridge.grade(folder);
    const written = await readFile(join(folder, "ending.json"), "utf8").catch(() => "");
    const ending = written ? Ending.parse(JSON.parse(written)) : { fault: "Its process was killed." };
    if ("fault" in ending) throw new Error(`The harness gave no verdict. ${ending.fault}`);
    return { outcome: ending.outcome, files: await readFiles(join(folder, ending.logs)) };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function readFiles(folder: string): Promise<Record<string, string>> {
  const files: Record<string, string> = {};
  for (const name of (await readdir(folder)).sort()) {
    const kept = new HeadAndTail(FILE_HALF_BYTES);
    kept.add(await readFile(join(folder, name)));
    files[name] = kept.text();
  }
  return files;
}
