import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import type { ContainerLimits } from "../../src/formats/config.ts";
import { asPause, throwAsPause } from "./docker.ts";
import { OUR_LABEL, removeContainer } from "./reap.ts";

const GIB = 2 ** 30;
/** Keeps a loop that appends to a file from filling the machine's disk. */
const MAX_FILE_BYTES = 4 * GIB;

/** For a container whose `NetworkMode` is `none`. */
export const NO_NETWORK = {
  // The engine would still set a network up, which doubles the time that a start takes.
  NetworkDisabled: true,
  // The one name that resolves without one.
  Hostname: "localhost",
};

export interface RunningContainer extends AsyncDisposable {
  id: string;
  /** The standard streams of the first process, with its output in Docker's frames. */
  stream: Duplex;
  isPaused(): Promise<boolean>;
}

/**
 * Starts a container whose first process ends when its input does. The engine closes that input when our connection
 * goes, and then removes the container, so it cannot outlive a worker that is killed.
 */
export async function startContainer(
  docker: Docker,
  limits: ContainerLimits,
  options: Docker.ContainerCreateOptions,
): Promise<RunningContainer> {
  const memory = Math.round(limits.memory_gb * GIB);
  const container = await docker
    .createContainer({
      ...options,
      User: "root",
      Labels: { ...options.Labels, [OUR_LABEL]: "1" },
      OpenStdin: true,
      StdinOnce: true,
      StopSignal: "SIGKILL",
      Healthcheck: { Test: ["NONE"] },
      HostConfig: {
        ...options.HostConfig,
        AutoRemove: true,
        LogConfig: { Type: "none", Config: {} },
        Memory: memory,
        MemorySwap: memory,
        PidsLimit: limits.processes,
        Ulimits: [{ Name: "fsize", Soft: MAX_FILE_BYTES, Hard: MAX_FILE_BYTES }],
      },
    })
    .catch(throwAsPause);
  let stream: Duplex | undefined;
  const remove = async () => {
    // It ends with its stream in any case, and a failed removal must not hide what happened before.
    const removed = removeContainer(container).catch(() => {});
    stream?.destroy();
    await removed;
  };
  try {
    stream = await attach(docker, container.id);
    // A broken stream also closes, which is what its readers wait for.
    stream.on("error", () => {});
    await container.start();
    const isPaused = async () => (await container.inspect().catch(() => undefined))?.State.Paused ?? false;
    return { id: container.id, stream, isPaused, [Symbol.asyncDispose]: remove };
  } catch (error) {
    await remove();
    throw asPause(error);
  }
}

/** dockerode's `attach` sends its options as a body, which can arrive as the container's input. */
function attach(docker: Docker, id: string): Promise<Duplex> {
  const request = {
    path: `/containers/${id}/attach?`,
    method: "POST",
    options: { stream: true, stdin: true, stdout: true, stderr: true },
    file: Buffer.alloc(0),
    hijack: true,
    isStream: true,
    statusCodes: {},
  };
  return new Promise((resolve, reject) => {
    docker.modem.dial(request, (error, stream) => (error ? reject(error) : resolve(stream as Duplex)));
  });
}
