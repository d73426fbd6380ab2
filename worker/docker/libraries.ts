import { spawnSync } from "node:child_process";

/** The shared libraries that these programs of this machine load, with the loader itself. */
export function librariesOf(programs: readonly string[]): string[] {
  return [...new Set(spawnSync("ldd", programs, { encoding: "utf8" }).stdout?.match(/\/\S+(?= \(0x)/g))];
}
