import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Platform } from "../../../../src/formats/config.ts";
import { librariesOf } from "../../../docker/libraries.ts";
import type { ArchiveItem } from "./archive.ts";
import { cpuOf } from "./packages.ts";

// A task's image may have no Node and no Python, or ones that are too old. So the worker lends its own, with their
// libraries and the loader that goes with those. No variable is set for this, so the task's programs never notice.

/** Compiled packages count on these, beside the libraries that the interpreter itself loads. */
const USUAL_LIBRARIES = [
  ...["libpthread.so.0", "libdl.so.2", "librt.so.1", "libm.so.6", "libutil.so.1", "libresolv.so.2"],
  ...["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"],
];

/** Whether this machine's programs can run on an engine of that platform. */
export function canLend(platform: Platform): boolean {
  return process.platform === "linux" && process.arch === cpuOf(platform);
}

/** The libraries that `programs` load, in lib/, with the loader as lib/ld.so. */
export function librariesFor(programs: readonly string[]): ArchiveItem[] {
  const loaded = librariesOf(programs);
  const system = dirname(loaded.find((file) => /^libc\./.test(basename(file))) ?? "/lib/");
  const files = [...USUAL_LIBRARIES.map((name) => join(system, name)).filter(existsSync), ...loaded];
  const byName = new Map(files.map((file) => [basename(file).replace(/^ld-(linux|musl).*/, "ld.so"), file]));
  return [...byName].map(([name, file]) => ({ name: `lib/${name}`, from: realpathSync(file) }));
}

/** A script that runs `command` on the libraries in the folder `root`. */
export function starter(root: string, command: string): string {
  return `#!/bin/bash\nexec ${root}/lib/ld.so --library-path ${root}/lib ${command} "$@"\n`;
}
