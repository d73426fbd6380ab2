import { readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import lockfile from "proper-lockfile";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { sha256 } from "../formats/hash.ts";
import { cachePath } from "../formats/installation.ts";

const STALE_MS = 60_000;

/** This machine's working files for an experiment. None of them is a result. */
export function workFolder(experiment: Experiment): string {
  return cachePath(
    "experiments",
    sha256(join(realpathSync(experiment.root), experiment.name.toLowerCase())).slice(0, 16),
  );
}

/** Lets one command at a time write an experiment's ledger and results, whichever user or machine runs it. */
export async function lockExperiment(experiment: Experiment): Promise<AsyncDisposable> {
  const base = join(experiment.root, `.swetrial-${experiment.name.toLowerCase()}`);
  const [lockfilePath, holderFile] = [`${base}.lock`, `${base}.holder`];
  // A killed command's lock need not be waited out.
  if (holderIsDead(holderFile)) {
    rmSync(holderFile, { force: true });
    rmSync(lockfilePath, { recursive: true, force: true });
  }
  const release = await lockfile.lock(base, { lockfilePath, realpath: false, stale: STALE_MS }).catch((error) => {
    if (error.code !== "ELOCKED") throw error;
    throw new Refusal(`Another swetrial command is already running on ${experiment}. Wait for it to end, or stop it.`);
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
