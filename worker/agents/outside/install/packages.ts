import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Packages } from "../../../../src/formats/agent.ts";
import type { Platform } from "../../../../src/formats/config.ts";
import { messageOf, Pause } from "../../../../src/formats/errors.ts";

// The experiment may be someone else's, so no code of a package runs on this machine: npm runs no install script and
// fetches nothing with git, and pip takes only wheels.

/** What npm and pip need to reach their registries. A model's key is not among them. */
const PASSED_ON =
  /^(PATH|HOME|TMPDIR|LANG|XDG_\w+|(HTTPS?|ALL|NO)_PROXY|NPM_CONFIG_.+|PIP_\w+|SSL_CERT_\w+|\w+_CA_(CERTS|BUNDLE))$/i;

export function cpuOf(platform: Platform): "x64" | "arm64" {
  return platform === "linux/amd64" ? "x64" : "arm64";
}

/** Installs in `folder`, for Linux whatever this machine is, and gives the node_modules folder. */
export async function npmInstall(packages: Packages, platform: Platform, folder: string, signal: AbortSignal) {
  const target = ["--os=linux", `--cpu=${cpuOf(platform)}`, "--libc=glibc", "--force", "--include=optional"];
  const safely = ["--ignore-scripts", "--git=false", "--install-links=false"];
  const quietly = ["--loglevel=error", "--no-audit", "--no-fund", "--no-update-notifier"];
  const options = ["install", `--prefix=${folder}`, ...target, ...safely, ...quietly];
  await install("npm", options, specifiers(packages, "@"), folder, signal);
  return join(folder, "node_modules");
}

/** Installs in `folder`, for `python`. */
export async function pipInstall(packages: Packages, python: string, folder: string, signal: AbortSignal) {
  const quietly = ["--quiet", "--no-input", "--disable-pip-version-check", "--no-warn-conflicts"];
  const options = ["-I", "-m", "pip", "install", "--only-binary=:all:", `--target=${folder}`, ...quietly];
  await install(python, options, specifiers(packages, "=="), folder, signal);
}

function specifiers(packages: Packages, separator: string): string[] {
  return Object.entries(packages).map((entry) => entry.join(separator));
}

async function install(program: string, options: string[], wanted: string[], cwd: string, signal: AbortSignal) {
  process.stderr.write(`Installing ${wanted.join(", ")}. This happens once for each Docker engine.\n`);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name)));
  await promisify(execFile)(program, [...options, ...wanted], { cwd, env, signal }).catch((error) => {
    signal.throwIfAborted();
    const lines = String(error.stderr || messageOf(error)).split("\n");
    const cause = lines.find((line) => /No matching|not found|not in this|ENOENT|failed|ENOSPC/i.test(line));
    throw new Pause(
      `Cannot install ${wanted.join(", ")}: ${(cause ?? lines[0] ?? "").trim().slice(0, 300)}\n` +
        "Check the name and the version in the arm's agent, and this machine's network and disk.",
    );
  });
}
