import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";
import { messageOf, Pause } from "../../src/formats/errors.ts";
import { cachePath, HARNESS_VERSION } from "../../src/formats/installation.ts";

const run = promisify(execFile);

const PYTHONS = ["python3", "python3.13", "python3.12", "python3.11", "python3.10", "python"];
const IS_SUITABLE = "import sys, ensurepip; sys.exit(sys.version_info < (3, 10))";

/** Gives the Python of the harness's virtualenv, which is made on first use. */
export async function ensureHarness(): Promise<string> {
  const folder = cachePath(`swebench-${HARNESS_VERSION}`);
  const python = join(folder, "bin", "python");
  // Written last, so that an interrupted installation is made again.
  const done = join(folder, "installed");
  const isReady = () => existsSync(done) && existsSync(python);
  if (isReady()) return python;

  await mkdir(dirname(folder), { recursive: true });
  const retries = { retries: 7200, factor: 1, minTimeout: 500 };
  const release = await lock(folder, { realpath: false, stale: 30_000, retries });
  try {
    if (isReady()) return python;
    const base = await findPython();
    process.stderr.write(`Installing the SWE-bench harness ${HARNESS_VERSION} in ${folder}. This happens once.\n`);
    await install(base, ["-m", "venv", "--clear", folder]);
    await install(python, ["-m", "pip", "install", "--quiet", "--no-input", `swebench==${HARNESS_VERSION}`]);
    await writeFile(done, "");
    return python;
  } finally {
    await release();
  }
}

async function findPython(): Promise<string> {
  for (const name of PYTHONS) {
    if (await run(name, ["-I", "-c", IS_SUITABLE]).catch(() => undefined)) return name;
  }
  throw new Pause(
    "The SWE-bench harness needs Python 3.10 or later with its venv module, and PATH has none.\n" +
      "On Debian or Ubuntu: sudo apt-get install python3-venv",
  );
}

async function install(python: string, options: string[]): Promise<void> {
  const env = { ...process.env, PIP_DISABLE_PIP_VERSION_CHECK: "1" };
  await run(python, ["-I", ...options], { env }).catch((error) => {
    const cause = messageOf(error).trim().split("\n").at(-1);
    throw new Pause(`Cannot install the SWE-bench harness: ${cause}\nCheck the disk, the network and pip's settings.`);
  });
}
