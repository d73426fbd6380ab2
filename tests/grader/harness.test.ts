import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ensureHarness } from "../../worker/grader/harness.ts";
import { setEnv, temporaryFolder } from "../sandbox/support.ts";

/** A Python that logs what it is asked to do, and whose pip works once the file `online` exists. */
function scriptedPython(versionStatus) {
  const folder = temporaryFolder();
  const script = `#!/bin/sh
    PATH=/usr/bin:/bin
    [ "$2" = -c ] && exit ${versionStatus}
    echo "$3" >>${folder}/log
    if [ "$3" = venv ]; then mkdir -p "$5/bin"; cp "$0" "$5/bin/python"; exit; fi
    [ -e ${folder}/online ] || { echo "ERROR: no route" >&2; exit 1; }`;
  writeFileSync(join(folder, "python3"), script, { mode: 0o755 });
  setEnv({ PATH: folder, SWETRIAL_CACHE: join(folder, "cache") });
  return folder;
}

test("a Python that is too old is reported with the fix", async () => {
  scriptedPython(1);
  await expect(ensureHarness()).rejects.toThrow(/Python 3.10 or later.*apt-get install/s);
});

test("an installation that broke off is made again, once for all callers", async () => {
  const folder = scriptedPython(0);
  await expect(ensureHarness()).rejects.toThrow(/Cannot install the SWE-bench harness: ERROR: no route/);
  writeFileSync(join(folder, "online"), "");
  const pythons = await Promise.all([ensureHarness(), ensureHarness(), ensureHarness()]);
  expect(pythons.every(existsSync)).toBe(true);
  expect(readFileSync(join(folder, "log"), "utf8")).toBe("venv\npip\nvenv\npip\n");
});
