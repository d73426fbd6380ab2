// Grading: the official harness judges a patch in a container of ours. It is Python, and runs behind bridge.py.

import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type Docker from "dockerode";
import type { Verdict } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";
import { abortable } from "../docker/abortable.ts";
import { asPause, throwAsPause } from "../docker/docker.ts";
import { ContainerDied } from "../docker/first-process.ts";
import { HeadAndTail } from "../docker/framing.ts";
import { checkMachineMemory } from "../docker/gauges.ts";
import { Bridge, type HarnessSession } from "./bridge.ts";
import { type ContainerOptions, GradingContainer } from "./container.ts";
import { flagsOf } from "./flags.ts";
import { ensureHarness } from "./harness.ts";

/** The journal keeps the first and the last this many bytes of each of the harness's files. */
const FILE_HALF_BYTES = 2_500_000;
/** What a grading may take besides its tests. */
const OVERHEAD_MS = 600_000;

export interface Grading extends ContainerOptions {
  task: Task;
  patch: string;
  signal: AbortSignal;
  /** Called once the container has done its work, before it is removed. */
  onGraded?(): void;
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
    await using container = await GradingContainer.start(this.#docker, grading);
    try {
      const graded = await abortable(gradeIn(container, bridge, grading), signal, container.shell.ended);
      grading.onGraded?.();
      return { ...graded, flags: flagsOf(patch, task) };
    } catch (error) {
      signal.throwIfAborted();
      await this.#docker.ping().catch(throwAsPause);
      const cause = asPause(error);
      throw cause instanceof ContainerDied
        ? new Error(`The grading container was stopped from outside, or failed. ${cause.message}`)
        : cause;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    await this.#bridge?.close();
  }

  async #liveBridge(): Promise<Bridge> {
    const python = await ensureHarness();
    if (this.#closed) throw new Error("The grader is closed.");
    if (!this.#bridge || this.#bridge.ended.aborted) this.#bridge = new Bridge(python);
    return this.#bridge;
  }
}

async function gradeIn(container: GradingContainer, bridge: Bridge, grading: Grading) {
  const { task, patch, imageId } = grading;
  const { seconds, memory_gb } = grading.config;
  const { shell } = container;
  using _ = shell.stopwatch((ms) => {
    if (ms < seconds * 1000 + OVERHEAD_MS) return;
    shell.end(new Error("The harness did not finish, long after the time limit of its tests."));
  });
  const request = { task: { ...task, image: imageId }, patch, container: container.id, seconds };
  await using harness = await bridge.begin(request);
  const calls = answerCalls(harness, container, seconds);
  const { outcome, logs } = await abortable(calls, shell.ended, bridge.ended);
  // To the harness, a container that was killed looks like tests that failed. So it must still answer afterwards.
  const gauges = await shell.gauges();
  if (outcome !== "resolved") checkMachineMemory(gauges, memory_gb);
  return { outcome, files: await readFiles(logs) };
}

/** Does to the container what the harness asks, until that gives its verdict. */
async function answerCalls(harness: HarnessSession, container: GradingContainer, seconds: number) {
  for (;;) {
    const call = await harness.nextCall();
    if (call.kind === "verdict") return call;
    if (call.kind === "fault") throw new Error(`The harness gave no verdict. ${call.message}`);
    if (call.kind === "copy") {
      await container.write(call.target, await readFile(call.source));
      harness.answer({});
      continue;
    }
    const { output, ...ending } =
      call.kind === "run"
        ? await container.run(call.words, call.folder)
        : await container.runTests(call.command, seconds);
    await writeFile(harness.outputFile, output);
    harness.answer(ending);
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
