import { spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writingTo } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";
import { connectRedis } from "../queue/redis.ts";
import { makeSocketFolder } from "../queue/socket-folder.ts";
import { type KeptChild, keepRunning } from "./child.ts";

export const REDIS_IMAGE = process.env.SWETRIAL_REDIS_IMAGE || "redis:7-alpine";

const SETTINGS = ["--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction", "--save", ""];

// Redis ends when the controller's pipe closes, so that not even kill -9 leaves it behind.
const TETHER = `exec 3<&0; "$@" >&2 & server=$!; (read -r _ <&3; kill -9 $server) >/dev/null 2>&1 & wait $server`;

interface Launch {
  address: string;
  command: [string, ...string[]];
  cleanUp?(): void;
}

export function findRedisServer(): string | undefined {
  return ["redis-server", "valkey-server"].find((program) => !spawnSync(program, ["--version"]).error);
}

/** Where the private Redis of the last run in `folder` listened. */
export function privateAddress(folder: string): string | undefined {
  return existsSync(addressFile(folder)) ? readFileSync(addressFile(folder), "utf8") : undefined;
}

export interface PrivateRedis extends KeptChild {
  address: string;
  /** Resolves once it answers. */
  ready(signal: AbortSignal): Promise<void>;
}

/** A Redis that only this user can reach. Its data stays in `folder`, so that it outlives a crash. */
export async function launchPrivateRedis(folder: string): Promise<PrivateRedis> {
  writingTo(folder, () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
  const server = findRedisServer();
  const { address, command, cleanUp } = server ? onHost(server, folder) : await inContainer(folder);
  const [program, ...args] = command;
  const child = keepRunning({
    start: () => spawn(program, args, { stdio: ["pipe", "ignore", "pipe"], detached: true }),
    stop: ({ stdin }) => stdin?.destroy(),
    explain: (cause) => `The private Redis stopped: ${cause.split("\n").slice(-2).join(" ")}\n${fixFor(cause)}`,
  });
  function fixFor(cause: string): string {
    if (/No space left|quota exceeded|Short write/i.test(cause))
      return `The disk of ${folder} is full. Free some space there.`;
    if (!server) return "Install redis-server or valkey-server, or give --redis.";
    return `If it cannot read its files, delete ${folder}, and the same command goes on from results/.`;
  }
  return {
    address,
    failed: child.failed,
    async ready(signal) {
      await untilReady(address, AbortSignal.any([signal, child.failed]));
      writingTo(folder, () => writeFileSync(addressFile(folder), address, { mode: 0o600 }));
    },
    async [Symbol.asyncDispose]() {
      await child[Symbol.asyncDispose]();
      rmSync(addressFile(folder), { force: true });
      cleanUp?.();
    },
  };
}

function onHost(server: string, folder: string): Launch {
  const socketFolder = makeSocketFolder();
  const address = join(socketFolder, "redis.sock");
  const place = ["--port", "0", "--unixsocket", address, "--dir", folder];
  return {
    address,
    command: ["sh", "-c", TETHER, "sh", server, ...place, ...SETTINGS],
    cleanUp: () => rmSync(socketFolder, { recursive: true, force: true }),
  };
}

/** A socket does not cross Docker Desktop's virtual machine, so this listens on loopback, behind a password. */
async function inContainer(folder: string): Promise<Launch> {
  const [port, password] = [await freePort(), randomBytes(24).toString("hex")];
  writeFileSync(join(folder, "redis.conf"), `requirepass ${password}\ndir /data\n`, { mode: 0o600 });
  const access = ["--publish", `127.0.0.1:${port}:6379`, "--volume", `${folder}:/data`];
  // Under a rootless engine, the container's root is this user.
  const { stdout: security } = spawnSync("docker", ["info", "--format", "{{.SecurityOptions}}"]);
  const user = ["--user", String(security).includes("rootless") ? "0" : `${process.getuid?.()}:${process.getgid?.()}`];
  const redis = ["sh", "-c", TETHER, "sh", "redis-server", "/data/redis.conf", ...SETTINGS];
  return {
    address: `redis://:${password}@127.0.0.1:${port}`,
    command: ["docker", "run", "--rm", "--interactive", ...access, ...user, REDIS_IMAGE, ...redis],
  };
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

async function untilReady(address: string, signal: AbortSignal): Promise<void> {
  for (;;) {
    signal.throwIfAborted();
    const redis = await connectRedis(address).catch((error) => {
      if (error instanceof Refusal) throw error;
      return sleep(10);
    });
    if (redis) return redis.disconnect();
  }
}

function addressFile(folder: string): string {
  return join(folder, "redis-address");
}
