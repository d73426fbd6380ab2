import type { Flag } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";

/** Files that a test runner, or Python itself, loads without being asked. */
const CONFIGURATION =
  /(^|\/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|(site|user)customize\.py|[^/]+\.pth|runtests\.py|(jest|vitest|karma)\.conf(ig)?\.\w+|\.mocharc\.\w+|phpunit\.xml(\.dist)?)$|^(bin\/test|tests\/test_sqlite\.py|(pytest|unittest)(\.py|\/__(init|main)__\.py))$/;
/** These configure much besides tests, so they count only where the patch speaks of pytest. */
const SHARED_CONFIGURATION = /(^|\/)(setup\.cfg|pyproject\.toml)$/;
const PYTEST_SETTING = /pytest|addopts|testpaths|python_(files|classes|functions)/;

/** Reasons to doubt a verdict. Changing configuration that the gold patch changes too is not one. */
export function flagsOf(patch: string, task: Pick<Task, "patch" | "test_patch">): Flag[] {
  const tests = filesOf(task.test_patch);
  const gold = filesOf(task.patch);
  return [...filesOf(patch)].flatMap(([path, lines]) => {
    const configures =
      CONFIGURATION.test(path) || (SHARED_CONFIGURATION.test(path) && lines.some((line) => PYTEST_SETTING.test(line)));
    const flags: Flag[] = [];
    if (tests.has(path)) flags.push({ kind: "test_collision", path });
    if (configures && !gold.has(path)) flags.push({ kind: "test_configuration", path });
    return flags;
  });
}

/** Each path that a patch touches, with its lines. Hunks are not counted: the harness accepts wrong counts. */
function filesOf(patch: string): Map<string, string[]> {
  const files = new Map<string, string[]>();
  let lines: string[] = [];
  for (const line of patch.split(/\r?\n/)) {
    const path = pathIn(line);
    if (path) {
      lines = files.get(path) ?? [];
      files.set(path, lines);
    } else {
      lines.push(line);
    }
  }
  return files;
}

function pathIn(line: string): string | undefined {
  const header =
    /^(?:---|\+\+\+) "?[^/\t]+\/([^\t"]+)/.exec(line) ??
    /^(?:rename from|rename to|copy to) "?([^"]+)/.exec(line) ??
    /^diff --git "?a\/(.{1,4096}?)"? "?b\/\1"?$/.exec(line);
  return header?.[1];
}
