import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const PACKAGE_FOLDER = dirname(require.resolve("swetrial/package.json"));

export const VERSION = versionOf("swetrial");
export const HARNESS_VERSION = "5.0.2";

export function versionOf(installedPackage: string): string {
  return require(`${installedPackage}/package.json`).version;
}

/** A file that ships with the package, by its path in the repository. */
export function packagePath(...parts: string[]): string {
  return join(PACKAGE_FOLDER, ...parts);
}

/** A place for what can be made again: datasets, the harness's virtualenv, a private Redis. */
export function cachePath(...parts: string[]): string {
  const base = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return join(process.env.SWETRIAL_CACHE || join(base, "swetrial"), ...parts);
}
