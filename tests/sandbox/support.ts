import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, onTestFinished, vi } from "vitest";
import { until } from "../../rig/until.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { connectDocker } from "../../worker/docker/docker.ts";
import { ByteStore, byteReader } from "../../worker/sandbox/byte-store.ts";
import { openSandbox } from "../../worker/sandbox/container.ts";

export const docker = connectDocker();
export const demoImage = await ensureDemoImage();
export const limits = { memory_gb: 0.5, processes: 200 };
export const never = new AbortController().signal;
export const run = promisify(execFile);

const made = [];
afterAll(() => Promise.all(made.map((id) => docker.getImage(id).remove({ force: true }))));

export function newLabels() {
  return { "swetrial.test": randomUUID() };
}

export function containersOf(labels) {
  const label = Object.entries(labels).map((pair) => pair.join("="));
  return docker.listContainers({ all: true, filters: { label } });
}

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "swetrial-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** With `earlier`, another such sandbox, its journal goes on in this one. */
export async function open(options = {}, engine = docker, earlier = { events: [], snapshots: [] }) {
  const sandbox = await openSandbox(engine, {
    image: demoImage,
    limits,
    labels: newLabels(),
    signal: never,
    ...options,
  });
  const sh = async (command) => (await sandbox.run(command, 120)).output;
  // What a journal would hold: the saved bytes, and a snapshot for each call of `changes`.
  const [events, snapshots] = [[...earlier.events], [...earlier.snapshots]];
  const store = new ByteStore(events, async (event) => void events.push(event));
  async function changes() {
    const saved = await sandbox.save(store);
    snapshots.push(saved.snapshot);
    return saved.changes;
  }
  const restoreFrom = (other) => sandbox.restore(other.snapshots, byteReader(other.events));
  return Object.assign(sandbox, { sh, changes, events, snapshots, restoreFrom });
}

/** The id of an image that is the demo's after `script`, and after any `changes` in a Dockerfile's words. */
export async function imageAfter(script, changes) {
  const Cmd = ["bash", "-ec", script];
  const container = await docker.createContainer({ Image: demoImage, Cmd, HostConfig: { NetworkMode: "none" } });
  try {
    await container.start();
    if ((await container.wait()).StatusCode !== 0) throw new Error(String(await container.logs({ stderr: true })));
    const { Id } = await container.commit(changes && { changes });
    made.push(Id);
    return Id;
  } finally {
    await container.remove({ force: true });
  }
}

/** The engine behind a socket of our own, which `cut` takes away. */
export async function engineThatCanBeLost() {
  const socketPath = join(temporaryFolder(), "docker.sock");
  const sockets = [];
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ path: docker.modem.socketPath, allowHalfOpen: true });
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(socketPath), "listening");
  const cut = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(cut);
  setEnv({ DOCKER_HOST: `unix://${socketPath}` });
  return { engine: connectDocker(), cut, stopListening: () => server.close() };
}

/** A process that runs `code` beside the built product, with `docker` and `signal` in scope. */
export function startWorker(code) {
  const script = `const docker = (await import("./dist/worker/docker/docker.js")).connectDocker();
    const signal = new AbortController().signal;
    ${code}`;
  const worker = spawn(process.execPath, ["--input-type=module", "-e", script], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void worker.kill("SIGKILL"));
  return worker;
}

/** Waits until a container with `labels` runs a process whose command line starts with `text`. */
export function containerRunning(labels, text) {
  return until(async () => {
    const [found] = await containersOf(labels);
    const container = found && docker.getContainer(found.Id);
    const top = await container?.top().catch(() => undefined);
    return top?.Processes.some((row) => row.at(-1).startsWith(text)) && container;
  });
}
