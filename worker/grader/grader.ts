import { existsSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, unlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type Docker from "dockerode";
import { z } from "zod";
import type { GradingConfig } from "../../src/formats/config.ts";
import { Outcome, type Verdict } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";
import { abortable } from "../docker/abortable.ts";
import { asPause, readDockerConfig, throwAsPause } from "../docker/docker.ts";
import { ContainerDied, FIRST_PROCESS, FirstProcess } from "../docker/first-process.ts";
import { HeadAndTail } from "../docker/framing.ts";
import { checkMachineMemory } from "../docker/gauges.ts";
import { type Running, startContainer } from "../docker/start.ts";
import { Bridge } from "./bridge.ts";
import { flagsOf } from "./flags.ts";
import { ensureHarness } from "./harness.ts";

// Grading: the official harness judges a patch in a container of ours. It is Python, and runs behind bridge.py.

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
    const shell = new FirstProcess(container);
    try {
      const graded = await abortable(gradeIn(shell, bridge, container.id, grading), signal);
      return { ...graded, flags: flagsOf(patch, task) };
    } catch (error) {
      signal.throwIfAborted();
      await this.#docker.ping().catch(throwAsPause);
      throw error instanceof ContainerDied
        ? new Error("The grading container was stopped from outside.")
        : asPause(error);
    } finally {
      shell.end(new Error("The grading is over."));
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

/** The harness's own container, with limits, and with our own first process where it has `tail -f /dev/null`. */
function startGradingContainer(docker: Docker, { imageId, config, labels }: Grading): Promise<Running> {
  return startContainer(docker, config, {
    Image: imageId,
    Cmd: FIRST_PROCESS,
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

async function gradeIn(shell: FirstProcess, bridge: Bridge, container: string, grading: Grading) {
  const { task, patch, imageId, config } = grading;
  // The folder's name is the harness's run id.
  const folder = await mkdtemp(join(bridge.folder, "run-"));
  try {
    const request = { task: { ...task, image: imageId }, patch, container, seconds: config.seconds };
    // Half of a surrogate pair cannot be written as UTF-8.
    const wellFormed = (_key: string, value: unknown) =>
      typeof value === "string" ? String(Buffer.from(value)) : value;
    await writeFile(join(folder, "request.json"), JSON.stringify(request, wellFormed));
    using _ = limitTests(shell, join(folder, "testing"), config.seconds);
    await abortable(bridge.grade(folder), shell.ended);
    // To the harness, a container that was killed looks like tests that failed. So it must still answer afterwards.
    const gauges = await shell.gauges();
    const written = await readFile(join(folder, "ending.json"), "utf8").catch(() => "");
    const ending = written ? Ending.parse(JSON.parse(written)) : { fault: "Its process was killed." };
    if ("fault" in ending) throw new Error(`The harness gave no verdict. ${ending.fault}`);
    if (ending.outcome !== "resolved") checkMachineMemory(gauges, config.memory_gb);
    return { outcome: ending.outcome, files: await readFiles(join(folder, ending.logs)) };
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Kills the tests once they have been given `seconds`. They run while the file `testing` exists: see bridge.py. */
function limitTests(shell: FirstProcess, testing: string, seconds: number): Disposable {
  let tests: Disposable | undefined;
  let late = false;
  async function check(testsMs: number): Promise<void> {
    // Whoever removes the file first decides: the bridge that the tests ended in time, or we that they did not.
    if (!late && testsMs >= seconds * 1000)
      await unlink(testing).then(
        () => (late = true),
        () => {},
      );
    if (late) shell.send("kill -9 -1");
  }
  const whole = shell.stopwatch((ms) => {
    if (!tests && existsSync(testing)) tests = shell.stopwatch(check);
    if (ms > seconds * 1000 + OVERHEAD_MS) {
      shell.end(new Error("The harness did not finish, long after the time limit of its tests."));
    }
  });
  return {
    [Symbol.dispose]() {
      whole[Symbol.dispose]();
      tests?.[Symbol.dispose]();
    },
  };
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
