import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, rm, statfs } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { connectDocker, enginePlatform, throwAsPause } from "../../worker/docker/docker.ts";
import { ensureHarness } from "../../worker/grader/harness.ts";
import { findRedisServer, launchPrivateRedis, REDIS_IMAGE } from "../controller/private-redis.ts";
import type { Platform } from "../formats/config.ts";
import { HARNESS_VERSION } from "../formats/installation.ts";
import { connectRedis } from "../queue/redis.ts";

// Each check says what it found, or throws the cause and the fix.

const run = promisify(execFile);

/** Room for a few official images, and for a large run's results. */
const LEAST_FREE_GB = { images: 10, results: 1 };

export async function checkDocker(): Promise<string> {
  const { Version } = await connectDocker().version().catch(throwAsPause);
  return `Engine ${Version}`;
}

export async function checkProcessor(wanted: Platform | undefined): Promise<string> {
  const engine = connectDocker();
  const platform = await enginePlatform(engine);
  if (wanted && wanted !== platform) {
    throw new Error(
      `The experiment is for ${wanted} and this engine runs ${platform}. Use another machine, or set platform.`,
    );
  }
  const { NCPU, MemTotal } = await engine.info();
  const caution = wanted || platform === "linux/amd64" ? "" : ". The official images need linux/amd64.";
  return `${platform}, ${NCPU} cores, ${Math.round(MemTotal / 2 ** 30)} GB of memory${caution}`;
}

export async function checkDisk(project: string): Promise<string> {
  const findings = [await room(project, "results")];
  // A remote engine's disk, or Docker Desktop's, cannot be seen from here.
  const engine = connectDocker();
  const root = (await engine.info().catch(() => undefined))?.DockerRootDir;
  if (root && existsSync(root)) findings.push(await room(root, "images"));
  return findings.join(", ");
}

async function room(folder: string, use: keyof typeof LEAST_FREE_GB): Promise<string> {
  const { bavail, bsize } = await statfs(folder);
  const free = (bavail * bsize) / 1e9;
  const finding = `${free.toFixed(1)} GB free for ${use}`;
  if (free < LEAST_FREE_GB[use])
    throw new Error(`Only ${finding}. Make room for ${LEAST_FREE_GB[use]} GB in ${folder}.`);
  return finding;
}

export async function checkRedis(): Promise<string> {
  if (process.env.SWETRIAL_REDIS_URL) {
    using _ = await connectRedis(process.env.SWETRIAL_REDIS_URL);
    return "The fleet's Redis answers";
  }
  const server = findRedisServer();
  if (!server) return `No redis-server on PATH, so runs will start a ${REDIS_IMAGE} container`;
  const folder = await mkdtemp(join(tmpdir(), "swetrial-doctor-"));
  try {
    await using redis = await launchPrivateRedis(folder);
    await redis.ready(AbortSignal.timeout(60_000));
    return `A private ${server} starts`;
  } finally {
    await rm(folder, { recursive: true });
  }
}

export async function checkHarness(): Promise<string> {
  const python = await ensureHarness();
  await run(python, ["-I", "-c", "import swebench.harness.run_evaluation"]).catch(() => {
    throw new Error(`The harness does not load. Delete ${join(python, "../..")} to have it installed again.`);
  });
  return `swebench ${HARNESS_VERSION}`;
}
