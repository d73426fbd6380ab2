import { readFileSync } from "node:fs";
import type Docker from "dockerode";
import pLimit from "p-limit";
import type { ContainerLimits } from "../../src/formats/config.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { asPause, throwAsPause } from "../docker/docker.ts";
import { startContainer } from "../docker/start.ts";
import { GitObjects } from "./git-objects.ts";
import { Repository } from "./repository.ts";
import { ContainerDied, type Sandbox } from "./sandbox.ts";
import { quote, SHELL_COMMAND, Shell } from "./shell.ts";

/** What root needs to own, edit and run files as any user. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];

export interface SandboxOptions {
  image: string;
  limits: ContainerLimits;
  labels: Record<string, string>;
  signal: AbortSignal;
}

export async function openSandbox(docker: Docker, { image, limits, labels, signal }: SandboxOptions): Promise<Sandbox> {
  signal.throwIfAborted();
  const container = await startContainer(docker, limits, {
    Image: image,
    Entrypoint: SHELL_COMMAND,
    WorkingDir: "/",
    // The one name that resolves with no network.
    Hostname: "localhost",
    // Even for `none`, the engine's own set-up of a network doubles the time that a start takes.
    NetworkDisabled: true,
    Labels: labels,
    HostConfig: { NetworkMode: "none", CapDrop: ["ALL"], CapAdd: CAPABILITIES, SecurityOpt: ["no-new-privileges"] },
  });
  const shell = new Shell(container.stream);
  const abort = () => shell.end(signal.reason);
  signal.addEventListener("abort", abort);
  if (signal.aborted) abort();

  const dispose = async () => {
    signal.removeEventListener("abort", abort);
    shell.end(new Error("The sandbox is closed."));
    await container[Symbol.asyncDispose]();
  };
  const queue = pLimit(1);
  const inTurn = <Result>(work: () => Promise<Result>) =>
    queue(work).catch(async (error) => {
      if (!(error instanceof ContainerDied)) throw error;
      // A container that went down with its engine or its disk is not the agent's doing.
      await docker.ping().catch(throwAsPause);
      throw asPause(error);
    });

  try {
    const repository = await inTurn(() => prepare(shell));
    return {
      get ended() {
        return shell.ended;
      },
      run: (command, seconds) =>
        inTurn(async () => {
          const result = await shell.run(command, seconds);
          // The model must not be shown a failure that is the machine's.
          if (result.output.includes("No space left on device")) await shell.call(["check_disk"]);
          return result;
        }),
      changes: () => inTurn(() => repository.changes()),
      restore: (changes) => inTurn(() => repository.restore(changes)),
      patch: (paths) =>
        inTurn(() => {
          shell.send("kill -9 -1");
          return repository.patch(paths);
        }),
      [Symbol.asyncDispose]: dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}

async function prepare(shell: Shell): Promise<Repository> {
  for (const name of ["shell.sh", "repository.sh"]) {
    shell.send(readFileSync(packagePath("worker/sandbox", name), "ascii").replaceAll("\r\n", "\n"));
  }
  const opened = String(await shell.call(["open_repository"]));
  const lineEnd = opened.indexOf("\n");
  shell.send(`environment=${quote(`unset BASH_ENV; exec 4<&-${opened.slice(lineEnd)}`)}`);
  return new Repository(new GitObjects(shell), opened.slice(0, lineEnd));
}
