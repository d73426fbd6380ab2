import { once } from "node:events";
import type { Duplex, Readable, Writable } from "node:stream";
import type { ReadStream, WriteStream } from "node:tty";
import type Docker from "dockerode";
import { abortable } from "../../worker/docker/abortable.ts";

/** A person's terminal, or a script's pipes. */
export interface ShellStreams {
  stdin: Readable & Partial<Pick<ReadStream, "isTTY" | "setRawMode">>;
  stdout: Writable & Partial<Pick<WriteStream, "isTTY" | "rows" | "columns">>;
  stderr: Writable;
}

/** Runs bash in a container's repository until it ends, and gives its exit code. */
export async function runBash(
  docker: Docker,
  containerId: string,
  streams: ShellStreams,
  signal: AbortSignal,
): Promise<number> {
  const { stdin, stdout, stderr } = streams;
  const Tty = Boolean(stdin.isTTY && stdout.isTTY);
  const exec = await docker.getContainer(containerId).exec({
    Cmd: ["bash"],
    // The image's own environment is set up in .bashrc, which only an interactive bash reads unasked.
    Env: Tty ? ["TERM=xterm"] : ["BASH_ENV=/root/.bashrc"],
    WorkingDir: "/testbed",
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
    Tty,
  });
  const stream: Duplex = await exec.start({ hijack: true, stdin: true, Tty });
  // A resize may come just as the shell ends.
  const resize = () => exec.resize({ h: stdout.rows ?? 24, w: stdout.columns ?? 80 }).catch(() => {});
  try {
    if (Tty) {
      stdin.setRawMode?.(true);
      stream.pipe(stdout, { end: false });
      stdout.on("resize", resize);
      resize();
    } else {
      docker.modem.demuxStream(stream, stdout, stderr);
    }
    stdin.pipe(stream);
    await abortable(once(stream, "end"), signal);
  } finally {
    stdout.off("resize", resize);
    if (Tty) stdin.setRawMode?.(false);
    stdin.unpipe(stream).pause();
    stream.destroy();
  }
  return (await exec.inspect()).ExitCode ?? 1;
}
