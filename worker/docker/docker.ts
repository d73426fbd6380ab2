import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import Docker from "dockerode";
import { z } from "zod";
import { Platform } from "../../src/formats/config.ts";
import { messageOf, Pause, Refusal } from "../../src/formats/errors.ts";
import { sha256 } from "../../src/formats/hash.ts";

// Containers, whatever they are for: finding the engine (here), starting and removing one, talking to its first
// process, and measuring the time that it is given.

const SYSTEM_SOCKET = "/var/run/docker.sock";
const CONNECTION_LOST = /^(ECONNRESET|EPIPE|ETIMEDOUT|EAI_AGAIN|ENOTFOUND)$/;

const DockerConfig = z.object({
  currentContext: z.string().optional(),
  credsStore: z.string().optional(),
  credHelpers: z.record(z.string(), z.string()).default({}),
  auths: z
    .record(z.string(), z.object({ auth: z.string().optional(), identitytoken: z.string().optional() }))
    .default({}),
  proxies: z.record(z.string(), z.record(z.string(), z.string())).default({}),
});
const Context = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

/** Finds the engine as the `docker` command does, and puts it in the environment so that child processes agree. */
export function connectDocker(): Docker {
  if (!process.env.DOCKER_HOST)
    Object.assign(process.env, contextEngine() ?? { DOCKER_HOST: `unix://${findSocket()}` });
  if (process.env.DOCKER_HOST?.startsWith("ssh:")) {
    throw new Refusal("A Docker engine cannot be used over SSH. Run `swetrial worker` on that machine instead.");
  }
  // An engine that is shutting down still answers on an old connection, and would pass for healthy.
  return new Docker({ headers: { Connection: "close" } });
}

export async function enginePlatform(docker: Docker): Promise<Platform> {
  const { Os, Arch } = await docker.version().catch(throwAsPause);
  const platform = Platform.safeParse(`${Os}/${Arch}`);
  if (platform.success) return platform.data;
  throw new Refusal(`This Docker engine runs ${Os}/${Arch}. Use one that runs ${Platform.options.join(" or ")}.`);
}

/** For errors of calls to Docker: a lost engine or a full disk becomes a `Pause`. */
export function asPause(error: unknown): unknown {
  if (error instanceof Pause || !(error instanceof Error)) return error;
  const { code = "", syscall } = error as NodeJS.ErrnoException;
  if (code === "ENOSPC" || isFullDisk(error)) {
    return new Pause("The disk is full. Free some space, then run the same command again.", { cause: error });
  }
  if (syscall !== "connect" && !CONNECTION_LOST.test(code)) return error;
  const fix = code === "EACCES" ? "Add this user to the `docker` group" : "Start Docker or set DOCKER_HOST";
  return new Pause(`The Docker engine does not answer (${error.message}). ${fix}, then run the same command again.`);
}

/** By its words, since the engine and a container's programs give no code. */
export function isFullDisk(error: unknown): boolean {
  return /no space left on device|disk quota exceeded/i.test(messageOf(error));
}

export function throwAsPause(error: unknown): never {
  throw asPause(error);
}

/** A `catch` handler that lets these HTTP statuses of the engine pass. */
export function ignoreStatus(...statuses: number[]) {
  return (error: { statusCode?: number }): undefined => {
    if (!statuses.includes(error.statusCode ?? 0)) throwAsPause(error);
  };
}

/** The engine answers a pull or a build with 200 at once, and reports a failure inside the stream. */
export async function followProgress(progress: NodeJS.ReadableStream, onLine?: () => void): Promise<void> {
  for await (const line of createInterface({ input: progress })) {
    onLine?.();
    const { error, errorDetail } = JSON.parse(line || "{}");
    if (errorDetail || error) throw new Error(errorDetail?.message ?? error);
  }
}

/** The user's settings for the `docker` command. */
export function readDockerConfig() {
  const path = configPath("config.json");
  return existsSync(path) ? readJson(path, DockerConfig) : DockerConfig.parse({});
}

function contextEngine(): NodeJS.ProcessEnv | undefined {
  const name = process.env.DOCKER_CONTEXT || readDockerConfig().currentContext;
  if (!name || name === "default") return undefined;
  const path = configPath("contexts", "meta", sha256(name), "meta.json");
  if (!existsSync(path))
    throw new Refusal(`There is no Docker context "${name}". Pick one with \`docker context use\`.`);
  const certificates = configPath("contexts", "tls", sha256(name), "docker");
  const tls = existsSync(certificates) && { DOCKER_CERT_PATH: certificates, DOCKER_TLS_VERIFY: "1" };
  return { DOCKER_HOST: readJson(path, Context).Endpoints.docker.Host, ...tls };
}

function findSocket(): string {
  const rootless = join(process.env.XDG_RUNTIME_DIR ?? `/run/user/${process.getuid?.()}`, "docker.sock");
  const desktop = ["run", "desktop"].map((folder) => join(homedir(), ".docker", folder, "docker.sock"));
  return [rootless, SYSTEM_SOCKET, ...desktop].find(existsSync) ?? SYSTEM_SOCKET;
}

function configPath(...parts: string[]): string {
  return join(process.env.DOCKER_CONFIG || join(homedir(), ".docker"), ...parts);
}

function readJson<Value>(path: string, schema: z.ZodType<Value>): Value {
  try {
    return schema.parse(JSON.parse(readFileSync(path, "utf8").trim() || "{}"));
  } catch (error) {
    // A parser's message quotes the file, which may hold credentials.
    const cause = error instanceof SyntaxError || error instanceof z.ZodError ? "it is not valid" : messageOf(error);
    throw new Refusal(`Cannot read Docker's ${path}: ${cause}. Repair it, or set DOCKER_CONFIG to another folder.`);
  }
}
