import type { Server } from "node:http";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { throwAsPause } from "../../../docker/docker.ts";
import { demultiplex, HeadAndTail } from "../../../docker/framing.ts";
import { FORWARDER, NODE } from "../install/bundles.ts";
import { Multiplexer } from "./multiplex.ts";

// This folder carries HTTP out of a container that has no network. Here is the worker's end of forwarder.ts.
// It needs only the Docker API, so the engine may be on another machine.

/** Below the range from which the kernel picks ports, so that it is still free when the forwarder starts again. */
const PORT = 29_417;
export const RELAY_ADDRESS = `http://127.0.0.1:${PORT}`;

const REOPEN_MS = 100;
/** An agent that sends without reading could otherwise fill the worker's memory. */
const MOST_WAITING_BYTES = 64 * 1024 * 1024;

interface Tunnel extends Disposable {
  /** Whether it has broken since the agent's latest request. */
  readonly broke: boolean;
}

/** Gives `server` every connection to RELAY_ADDRESS in the container. Resolves once that port is open. */
export async function openTunnel(docker: Docker, container: string, server: Server): Promise<Tunnel> {
  let line = await startForwarder(docker, container, server);
  let closed = false;
  const tunnel = {
    broke: false,
    [Symbol.dispose]() {
      closed = true;
      line.destroy();
    },
  };
  server.on("request", () => {
    tunnel.broke = false;
  });

  // The agent is root, and can kill the forwarder.
  async function keepOpen() {
    while (!closed) {
      if (!line.destroyed) await new Promise((resolve) => line.once("close", resolve));
      tunnel.broke = true;
      if (!closed) line = await startForwarder(docker, container, server).catch(() => sleep(REOPEN_MS, line));
    }
    line.destroy();
  }
  void keepOpen();
  return tunnel;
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
  const line = await exec.start({ hijack: true, stdin: true }).catch(throwAsPause);
  const said = new HeadAndTail(300);
  return new Promise((resolve, reject) => {
    const connections = new Multiplexer(line, (connection) => {
      server.emit("connection", connection);
      resolve(line);
    });
    const output = (bytes: Buffer) => {
      connections.receive(bytes);
      if (connections.unread + line.writableLength > MOST_WAITING_BYTES) line.destroy();
    };
    line.on("data", demultiplex(output, said.add.bind(said)));
    for (const ending of ["end", "error"]) line.on(ending, () => line.destroy());
    line.on("close", () => {
      connections.closeAll();
      reject(new Error(`The relay's forwarder did not start in the task's container. ${said.text().trim()}`));
    });
  });
}
