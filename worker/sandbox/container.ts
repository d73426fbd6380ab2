import type Docker from "dockerode";
import pLimit from "p-limit";
import type { ContainerLimits } from "../../src/formats/config.ts";
import { asPause, throwAsPause } from "../docker/docker.ts";
import { ContainerDied, FIRST_PROCESS, FirstProcess } from "../docker/first-process.ts";
import { quote } from "../docker/quote.ts";
import { startContainer } from "../docker/start.ts";
import { GitObjects } from "./git-objects.ts";
import { Repository } from "./repository.ts";
import type { Mount, Sandbox } from "./sandbox.ts";
import { execute, runCommand } from "./shell.ts";

/** What root needs to own, edit and run files as any user. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];

export interface SandboxOptions {
  image: string;
  limits: ContainerLimits;
  labels: Record<string, string>;
  mounts?: readonly Mount[];
  signal: AbortSignal;
}

export async function openSandbox(docker: Docker, options: SandboxOptions): Promise<Sandbox> {
  const { image, limits, labels, mounts = [], signal } = options;
  signal.throwIfAborted();
  const container = await startContainer(docker, limits, {
    Image: image,
    Entrypoint: FIRST_PROCESS,
    WorkingDir: "/",
    // The one name that resolves with no network.
    Hostname: "localhost",
    // Even for `none`, the engine's own set-up of a network doubles the time that a start takes.
    NetworkDisabled: true,
    Labels: labels,
    HostConfig: {
      NetworkMode: "none",
      CapDrop: ["ALL"],
      CapAdd: CAPABILITIES,
      SecurityOpt: ["no-new-privileges"],
      Mounts: mounts.map(readOnlyVolume),
    },
  });
  const shell = new FirstProcess(container);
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
      id: container.id,
      get ended() {
        return shell.ended.aborted;
      },
      run: (command, seconds, outputBytes) =>
        inTurn(async () => {
          const result = await runCommand(shell, command, seconds, outputBytes);
          // The model must not be shown a failure that is the machine's.
          if (result.output.includes("No space left on device")) await shell.call(["check_disk"]);
          return result;
        }),
      launch: (command, { onOutput, signal }) =>
        inTurn(async () => (await execute(shell, command, onOutput, () => signal.aborted)).exit_code),
      clock: () => shell.stopwatch(),
      apply: (patch) =>
        inTurn(async () => String(await shell.call(["apply_patch"], [Buffer.from(patch)])) || undefined),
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

function readOnlyVolume({ volume, path }: Mount): Docker.MountSettings {
  const VolumeOptions = { NoCopy: true } as Docker.MountSettings["VolumeOptions"];
  return { Type: "volume", Source: volume, Target: path, ReadOnly: true, VolumeOptions };
}

async function prepare(shell: FirstProcess): Promise<Repository> {
  for (const name of ["shell.sh", "repository.sh"]) shell.load(`worker/sandbox/${name}`);
  const opened = String(await shell.call(["open_repository"]));
  const lineEnd = opened.indexOf("\n");
  shell.send(`environment=${quote(`unset BASH_ENV; exec 4<&-${opened.slice(lineEnd)}`)}`);
  return new Repository(new GitObjects(shell), opened.slice(0, lineEnd));
}
