import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type Docker from "dockerode";
import type { GradingConfig } from "../../src/formats/config.ts";
import { readDockerConfig } from "../docker/docker.ts";
import { FIRST_PROCESS, FirstProcess } from "../docker/first-process.ts";
import { demultiplex, HeadAndTail } from "../docker/framing.ts";
import { NO_NETWORK, type RunningContainer, startContainer } from "../docker/start.ts";
import { requireTrustedGrading } from "./trust.ts";

/** The harness gets the first and the last this many bytes of an output. */
const OUTPUT_HALF_BYTES = 32_000_000;

export interface ContainerOptions {
  imageId: string;
  config: GradingConfig;
  labels: Record<string, string>;
}

/** The harness's own container, with limits, and with our own first process where it has `tail -f /dev/null`. */
export class GradingContainer implements AsyncDisposable {
  readonly id: string;
  readonly shell: FirstProcess;
  readonly #docker: Docker;
  readonly #running: RunningContainer;

  static async start(docker: Docker, { imageId, config, labels }: ContainerOptions): Promise<GradingContainer> {
    if (config.sys_admin) requireTrustedGrading("SYS_ADMIN", "set grading.sys_admin: false");
    const running = await startContainer(docker, config, {
      ...(config.network ? { Env: proxyVariables() } : NO_NETWORK),
      Image: imageId,
      Cmd: FIRST_PROCESS,
      Labels: labels,
      HostConfig: { NetworkMode: config.network ? "default" : "none", CapAdd: config.sys_admin ? ["SYS_ADMIN"] : [] },
    });
    return new GradingContainer(docker, running);
  }

  private constructor(docker: Docker, running: RunningContainer) {
    this.id = running.id;
    this.shell = new FirstProcess(running);
    this.shell.load("worker/grader/harness-calls.sh");
    this.#docker = docker;
    this.#running = running;
  }

  async write(path: string, bytes: Buffer): Promise<void> {
    await this.shell.call(["write_file", path], [bytes]);
  }

  async run(words: readonly string[], folder: string): Promise<{ status: number; output: Buffer }> {
    const output = new HeadAndTail(OUTPUT_HALF_BYTES);
    const status = await this.shell.request("run_program", [folder, ...words], (bytes) => output.add(bytes));
    return { status, output: output.bytes() };
  }

  /** Through Docker's exec, so that tests start just as they do under the stock harness. */
  async runTests(command: string, seconds: number): Promise<{ timed_out: boolean; output: Buffer }> {
    // Docker copies stdout and stderr apart, so the end marker could overtake the last results and fail them.
    const options = { Cmd: ["/bin/bash", "-c", `exec ${command} 2>&1`], AttachStdout: true, AttachStderr: true };
    const exec = await this.#docker.getContainer(this.id).exec(options);
    const { timed_out, output } = await this.#readTests(await exec.start({}), seconds);
    if ((await exec.inspect()).Running) throw new Error("The connection to Docker broke while the tests ran.");
    // Docker gives this as the output, where the harness would take it for tests that failed.
    const beginning = output.toString("utf8", 0, 500);
    if (beginning.startsWith("OCI runtime exec failed")) throw new Error(`The tests did not start. ${beginning}`);
    // What the tests leave running could use up the processes that the harness's last commands need.
    this.shell.send("kill_tests");
    return { timed_out, output };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.shell.end(new Error("The grading is over."));
    await this.#running[Symbol.asyncDispose]();
  }

  async #readTests(stream: Readable, seconds: number) {
    let timed_out = false;
    using _ = this.shell.stopwatch((ms) => {
      timed_out ||= ms >= seconds * 1000;
      if (timed_out) this.shell.send("kill_tests");
    });
    const output = new HeadAndTail(OUTPUT_HALF_BYTES);
    const keep = (bytes: Buffer) => output.add(bytes);
    await finished(stream.on("data", demultiplex(keep, keep)));
    return { timed_out, output: output.bytes() };
  }
}

/** The harness's Docker client would set these, from the user's Docker settings. */
function proxyVariables(): string[] {
  const { proxies } = readDockerConfig();
  const settings = proxies[process.env.DOCKER_HOST ?? ""] ?? proxies.default ?? {};
  return ["http", "https", "ftp", "no"].flatMap((kind) => {
    const value = settings[`${kind}Proxy`];
    if (value?.includes("@")) {
      requireTrustedGrading("the password of Docker's proxy", "set grading.network: false");
    }
    return value ? [`${kind}_proxy=${value}`, `${kind.toUpperCase()}_PROXY=${value}`] : [];
  });
}
