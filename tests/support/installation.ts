import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { packagePath } from "../../src/formats/installation.ts";

/** A copy of the built package that a test may change, as a later release would. Use it with `using`. */
export function otherInstallation() {
  const path = mkdtempSync(join(tmpdir(), "swetrial-release-"));
  for (const part of ["package.json", "dist/src", "dist/worker", "worker"]) {
    cpSync(packagePath(part), join(path, part), { recursive: true });
  }
  symlinkSync(realpathSync(packagePath("node_modules")), join(path, "node_modules"));
  return {
    path,
    main: join(path, "dist/src/cli/main.js"),
    /** Gives a function that undoes the edit. */
    edit(file, pattern, replacement) {
      const before = readFileSync(join(path, file), "utf8");
      const after = before.replace(pattern, replacement);
      expect(after, `${file} has no ${pattern}`).not.toBe(before);
      writeFileSync(join(path, file), after);
      return () => writeFileSync(join(path, file), before);
    },
    [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true }),
  };
}
