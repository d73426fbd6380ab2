import { readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import lockfile from "proper-lockfile";
import { Refusal } from "../protocol/errors.ts";
import { sha256 } from "../protocol/hash.ts";
import { cachePath } from "../protocol/installation.ts";
import { checkName } from "./names.ts";

const STALE_MS = 60_000;

/** This machine's working files for an experiment of the current folder. None of them is a result. */
export function workFolder(name: string): string {
  return cachePath("experiments", sha256(join(realpathSync("."), name.toLowerCase())).slice(0, 16));
}

/** Lets one command at a time write an experiment's ledger and results, whichever user or machine runs it. */
export async function lockExperiment(name: string): Promise<AsyncDisposable> {
  const base = `.swetrial-${checkName(name).toLowerCase()}`;
  const [lockfilePath, holderFile] = [`${base}.lock`, `${base}.holder`];
  // A killed command's lock need not be waited out.
  if (holderIsDead(holderFile)) {
    rmSync(holderFile, { force: true });
    rmSync(lockfilePath, { recursive: true, force: true });
  }
  const release = await lockfile.lock(base, { lockfilePath, realpath: false, stale: STALE_MS }).catch((error) => {
    if (error.code !== "ELOCKED") throw error;
    throw new Refusal(`Another swetrial command is already running on ${name}. Wait for it to end, or stop it.`);
  });
  writeFileSync(holderFile, `${hostname()} ${process.pid}`);
  return {
    async [Symbol.asyncDispose]() {
      rmSync(holderFile, { force: true });
      await release();
    },
  };
}

function holderIsDead(holderFile: string): boolean {
  try {
    const [host, pid] = readFileSync(holderFile, "utf8").split(" ");
    if (host === hostname()) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
