import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, rm, statfs } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { connectDocker, enginePlatform, throwAsPause } from "../../worker/docker/docker.ts";
import { ensureHarness } from "../../worker/grader/harness.ts";
import { checkModel } from "../../worker/model/discovery.ts";
import { locate } from "../api/project.ts";
import { findRedisServer, REDIS_IMAGE, startPrivateRedis } from "../controller/private-redis.ts";
import { readExperiment } from "../experiment/experiment-file.ts";
import { resolveSettings } from "../experiment/resolve.ts";
import type { Platform, TrialConfig } from "../formats/config.ts";
import { messageOf } from "../formats/errors.ts";
import { HARNESS_VERSION } from "../formats/installation.ts";
import { readEntries } from "../ledger/ledger.ts";
import { connectRedis } from "../queue/redis.ts";
import { plainLine } from "../text/terminal-text.ts";

const run = promisify(execFile);

/** Room for a few official images, and for a large run's results. */
const LEAST_FREE_GB = { images: 10, results: 1 };

export default async function doctor(name: string | undefined): Promise<void> {
  const settings = name === undefined ? undefined : settingsOf(name);
  if (await check("Docker", docker)) await check("Processor", () => processor(settings?.platform));
  await check("Disk", disk);
  await check("Redis", redis);
  await check("Harness", harness);
  if (!settings) return print("skip", "Model", "Give an experiment's name to check its key and model.");
  for (const arm of settings.arms) await check("Model", () => model(arm.config), `${arm.name}: `);
  console.error("No paid call was made, so the account's credit is not checked.");
}

function settingsOf(name: string) {
  const experiment = locate(name, {});
  const ledger = readEntries(experiment);
  const file = readExperiment(experiment, ledger);
  const imports = ledger.at(-1)?.plan.imports ?? [];
  return resolveSettings(file, [...new Set(imports.map((arm) => arm.name))]);
}

/** `examine` says what it found, or throws the cause and the fix. */
async function check(subject: string, examine: () => Promise<string>, label = ""): Promise<boolean> {
  try {
    print("ok", subject, label + (await examine()));
    return true;
  } catch (error) {
    print("FAIL", subject, label + messageOf(error));
    process.exitCode = 1;
    return false;
  }
}

function print(state: string, subject: string, finding: string): void {
  console.log(`${state.padEnd(6)}${subject.padEnd(11)}${plainLine(finding)}`);
}

async function docker(): Promise<string> {
  const { Version } = await connectDocker().version().catch(throwAsPause);
  return `Engine ${Version}`;
}

async function processor(wanted: Platform | undefined): Promise<string> {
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

async function disk(): Promise<string> {
  const findings = [await room(process.cwd(), "results")];
  // A remote engine's disk, or Docker Desktop's, cannot be seen from here.
  const root = (
    await connectDocker()
      .info()
      .catch(() => undefined)
  )?.DockerRootDir;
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

async function redis(): Promise<string> {
  if (process.env.SWETRIAL_REDIS_URL) {
    using _ = await connectRedis(process.env.SWETRIAL_REDIS_URL);
    return "The fleet's Redis answers";
  }
  const server = findRedisServer();
  if (!server) return `No redis-server on PATH, so runs will start a ${REDIS_IMAGE} container`;
  const folder = await mkdtemp(join(tmpdir(), "swetrial-doctor-"));
  try {
    await using _ = await startPrivateRedis(folder, AbortSignal.timeout(60_000));
    return `A private ${server} starts`;
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function harness(): Promise<string> {
  const python = await ensureHarness();
  await run(python, ["-I", "-c", "import swebench.harness.run_evaluation"]).catch(() => {
    throw new Error(`The harness does not load. Delete ${join(python, "../..")} to have it installed again.`);
  });
  return `swebench ${HARNESS_VERSION}`;
}

async function model({ model, context }: TrialConfig): Promise<string> {
  const { address, listed, window } = await checkModel(model);
  if (window && context.limit && context.limit > window) {
    throw new Error(
      `Its limit of ${context.limit} tokens is above the window of ${model.name}. Lower it to ${window}.`,
    );
  }
  if (!listed)
    return `${address} answers, but lists no models, or not all: only a run can check the key and ${model.name}`;
  return `${address} accepts the key and lists ${model.name}${window ? `, with a window of ${window} tokens` : ""}`;
}
