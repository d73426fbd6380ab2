import { once } from "node:events";
import type { Server } from "node:http";
import { createServer, type ServerHttp2Session } from "node:http2";
import { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { throwAsPause } from "../../docker/docker.ts";
import { demultiplex, HeadAndTail } from "../../docker/framing.ts";
import { FORWARDER, NODE } from "./install/bundles.ts";

// The worker's end of forwarder.ts. It needs only the Docker API, so the engine may be on another machine.

/** Below the range from which the kernel picks ports, so that it is still free when the forwarder starts again. */
const PORT = 29_417;
export const RELAY_ADDRESS = `http://127.0.0.1:${PORT}`;

const WINDOW_BYTES = 1024 * 1024;
const MOST_CONNECTIONS = 256;
const REOPEN_MS = 100;

/** Gives `server` every connection to RELAY_ADDRESS in the container. Resolves once that port is open. */
export async function openTunnel(docker: Docker, container: string, server: Server): Promise<Disposable> {
  let line = await startForwarder(docker, container, server);
  let closed = false;

  // The agent is root, and can kill the forwarder.
  async function keepOpen() {
    while (!closed) {
      if (line.destroyed) await startAgain();
      else await new Promise((resolve) => line.once("close", resolve));
    }
    line.destroy();
  }
  async function startAgain() {
    line = await startForwarder(docker, container, server).catch(() => sleep(REOPEN_MS, line));
  }
  void keepOpen();
  return {
    [Symbol.dispose]() {
      closed = true;
      line.destroy();
    },
  };
}

async function startForwarder(docker: Docker, container: string, server: Server): Promise<Duplex> {
  const exec = await docker
    .getContainer(container)
    .exec({
      Cmd: [NODE, "--v8-pool-size=1", FORWARDER, String(PORT)],
      // What the image sets for the task's programs is not meant for this one.
      Env: ["NODE_OPTIONS=", "LD_PRELOAD=", "BASH_ENV=", "OPENSSL_CONF=/dev/null"],
      AttachStdin: true,
      AttachStdout: true,
      AttachStderr: true,
    })
    .catch(throwAsPause);
  const framed = await exec.start({ hijack: true, stdin: true }).catch(throwAsPause);
  const errors = new HeadAndTail(300);
  const line = withoutFrames(framed, errors);
  const session = serveOver(line, server);
  const ended = new Promise<false>((resolve) => line.once("close", () => resolve(false)));
  if (await Promise.race([once(session, "remoteSettings").catch(() => ended), ended])) return line;
  throw new Error(`The relay's forwarder did not start in the task's container. ${errors.text().trim()}`);
}

/** The process's input and output as one plain stream. */
function withoutFrames(framed: Duplex, errors: HeadAndTail): Duplex {
  const line = new Duplex({
    read: () => framed.resume(),
    write: (bytes, _, done) => framed.write(bytes, done),
    writev: (writes, done) => framed.write(Buffer.concat(writes.map(({ chunk }) => chunk)), done),
    destroy(_, done) {
      framed.destroy();
      done();
    },
  });
  const output = (bytes: Buffer) => line.push(bytes) || framed.pause();
  framed.on("data", demultiplex(output, errors.add.bind(errors)));
  for (const ending of ["end", "error", "close"]) framed.on(ending, () => line.destroy());
  return line;
}

function serveOver(line: Duplex, server: Server): ServerHttp2Session {
  const settings = { initialWindowSize: WINDOW_BYTES, maxConcurrentStreams: MOST_CONNECTIONS };
  // A reply that waits to be read counts as the session's memory.
  const carrier = createServer({ settings, maxSessionMemory: 100 });
  let session!: ServerHttp2Session;
  carrier.on("session", (opened) => {
    session = opened.on("close", () => line.destroy());
    session.setLocalWindowSize(16 * WINDOW_BYTES);
  });
  carrier.on("stream", (stream) => {
    stream.on("error", () => {});
    if (stream.destroyed) return;
    stream.respond({ ":status": 200 });
    server.emit("connection", stream);
  });
  carrier.emit("connection", line);
  return session;
}
