import { mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import lockfile from "proper-lockfile";
import { Refusal } from "../protocol/errors.ts";
import { sha256 } from "../protocol/hash.ts";
import { cachePath } from "../protocol/installation.ts";

const STALE_MS = 60_000;

/** This machine's working files for an experiment of the current folder. None of them is a result. */
export function workFolder(name: string): string {
  return cachePath("experiments", sha256(join(realpathSync("."), name.toLowerCase())).slice(0, 16));
}

/** Lets one command at a time write an experiment's ledger and results. */
export async function lockExperiment(name: string): Promise<AsyncDisposable> {
  const folder = workFolder(name);
  const [lockfilePath, holderFile] = [`${folder}.lock`, `${folder}.holder`];
  mkdirSync(dirname(folder), { recursive: true });
  // A killed command's lock need not be waited out.
  if (holderIsDead(holderFile)) {
    rmSync(holderFile);
    rmSync(lockfilePath, { recursive: true, force: true });
  }
  const release = await lockfile.lock(folder, { lockfilePath, realpath: false, stale: STALE_MS }).catch((error) => {
    if (error.code !== "ELOCKED") throw error;
    throw new Refusal(`Another swetrial command is already running on ${name}. Wait for it to end, or stop it.`);
  });
  writeFileSync(holderFile, String(process.pid));
  return {
    async [Symbol.asyncDispose]() {
      rmSync(holderFile, { force: true });
      await release();
    },
  };
}

function holderIsDead(holderFile: string): boolean {
  try {
    process.kill(Number(readFileSync(holderFile, "utf8")), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
