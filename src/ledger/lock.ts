import { spawnSync } from "node:child_process";
import fs, { existsSync, readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import lockfile from "proper-lockfile";
import { asDiskError } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { sha256 } from "../formats/hash.ts";
import { cachePath } from "../formats/installation.ts";

// The lock is a folder that its holder keeps fresh, beside a file that names the holder. On the holder's machine
// the process itself decides: a killed command's lock is free at once, and a suspended command's never is.

/** How long the lock of a command on another machine holds without being refreshed. */
const STALE_MS = 60_000;

/** What this process wrote into each holder's file that it has not yet released. */
const held = new Map<string, string>();

/** This machine's working files for an experiment. None of them is a result. */
export function workFolder(experiment: Experiment): string {
  return cachePath(
    "experiments",
    sha256(join(realpathSync(experiment.root), experiment.name.toLowerCase())).slice(0, 16),
  );
}

/** Lets one command at a time write an experiment's ledger and results, whichever user or machine runs it. */
export async function lockExperiment(experiment: Experiment): Promise<AsyncDisposable> {
  refuseLinks(experiment);
  const { base, folder, holderFile } = pathsOf(experiment);
  const holder = localHolder(holderFile);
  if (holder && holder.state !== "gone") throw alreadyRunning(experiment, holder);
  const name = `${hostname()} ${process.pid} ${inspectProcess(process.pid)?.started}`;
  let unlock: (() => void) | undefined;

  /** The library also calls this when a signal ends the process. */
  function rmdirSync(): void {
    if (held.has(holderFile) && readOrEmpty(holderFile) !== name) return;
    for (const path of [holderFile, folder]) rmSync(path, { recursive: true, force: true });
  }

  async function release(): Promise<void> {
    // A lock that cannot be removed is free once this process ends, and the error would hide what went wrong before.
    // The library gives up a lock that it could not refresh in time, as in a suspension, and then leaves it there.
    for (const remove of [unlock, held.has(holderFile) ? rmdirSync : undefined]) {
      try {
        remove?.();
      } catch {}
    }
    held.delete(holderFile);
  }

  try {
    if (holder) rmdirSync();
    // Synchronous, so that no Ctrl-C falls between two steps. `checkLock` notices a lock that was taken from us.
    const options = { lockfilePath: folder, realpath: false, stale: STALE_MS, fs: { ...fs, rmdirSync } };
    unlock = lockfile.lockSync(base, { ...options, onCompromised() {} });
    // It may be a link that came with someone else's project.
    rmSync(holderFile, { force: true });
    writeFileSync(holderFile, name);
  } catch (error) {
    if (unlock) await release();
    const locked = (error as NodeJS.ErrnoException).code === "ELOCKED";
    throw locked ? alreadyRunning(experiment) : asDiskError(error, resolve(experiment.root));
  }
  held.set(holderFile, name);
  return { [Symbol.asyncDispose]: release };
}

/** Throws if a command on another machine took the lock while this one slept. */
export function checkLock(experiment: Experiment): void {
  const { holderFile } = pathsOf(experiment);
  if (!held.has(holderFile) || held.get(holderFile) === readOrEmpty(holderFile)) return;
  throw new Refusal(
    `Another command took over ${experiment} while this one was suspended, so this one has stopped. ` +
      `See what is left with: swetrial status ${experiment}`,
  );
}

/** Whether a command that is still alive holds the lock. */
export function isLocked(experiment: Experiment): boolean {
  const { folder, holderFile } = pathsOf(experiment);
  const holder = localHolder(holderFile);
  if (holder) return holder.state !== "gone";
  return Date.now() - (statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0) < STALE_MS;
}

interface Holder {
  pid: number;
  state: "running" | "suspended" | "gone";
}

function pathsOf({ root, name }: Experiment) {
  const base = resolve(root, `.swetrial-${name.toLowerCase()}`);
  return { base, folder: `${base}.lock`, holderFile: `${base}.holder` };
}

function alreadyRunning(experiment: Experiment, holder?: Holder): Refusal {
  const running = `Another swetrial command is already running on ${experiment}`;
  if (!holder) return new Refusal(`${running}. Wait for it to end, or stop it and wait ${STALE_MS / 1000} s.`);
  const { pid, state } = holder;
  if (state === "running") return new Refusal(`${running}. Wait for it to end, or stop it with: kill ${pid}`);
  return new Refusal(
    `${running}, and is suspended. Let it go on with \`fg\` or \`kill -CONT ${pid}\`, or end it with \`kill -9 ${pid}\`.`,
  );
}

/** Undefined where there is no holder, or it is on another machine. */
function localHolder(holderFile: string): Holder | undefined {
  const [host, pid, started] = readOrEmpty(holderFile).split(" ");
  if (host !== hostname()) return undefined;
  const found = inspectProcess(Number(pid));
  // After a reboot another process can have the same id. Release 0.1.0 wrote no start time.
  const alive = found && found.state !== "Z" && (started ?? found.started) === found.started;
  if (!alive) return { pid: Number(pid), state: "gone" };
  return { pid: Number(pid), state: found.state === "T" ? "suspended" : "running" };
}

/** A process's state, as the letter that `ps` gives it, and a word that stands for its start time. */
function inspectProcess(pid: number): { state: string; started: string } | undefined {
  if (process.platform === "linux") {
    const stat = readOrEmpty(`/proc/${pid}/stat`);
    const fieldsAfterName = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return stat ? { state: fieldsAfterName[0] ?? "", started: fieldsAfterName[19] ?? "" } : undefined;
  }
  const env = { PATH: process.env.PATH, LC_ALL: "C", TZ: "UTC" };
  const { stdout } = spawnSync("ps", ["-o", "state=,lstart=", "-p", String(pid)], { encoding: "utf8", env });
  const [state, ...time] = stdout.trim().split(/\s+/);
  return state ? { state: state.charAt(0), started: time.join("-") } : undefined;
}

function readOrEmpty(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

/**
 * The record may be someone else's, and a write to a link in it would land on a file of the user's. Its two folders may
 * themselves be links, as to a larger disk.
 */
function refuseLinks({ ledgerFolder, resultsFolder }: Experiment): void {
  // The list grows as folders are met.
  const folders = [ledgerFolder, resultsFolder].filter((folder) => existsSync(folder));
  for (const folder of folders) {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) folders.push(path);
      if (!entry.isSymbolicLink()) continue;
      throw new Refusal(`${path} is a link, and swetrial writes through none. Remove it, or put a copy in its place.`);
    }
  }
}
