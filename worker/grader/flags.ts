import { parsePatch } from "diff";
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
  return [...filesOf(patch)].flatMap(([path, text]) => {
    const configures = CONFIGURATION.test(path) || (SHARED_CONFIGURATION.test(path) && PYTEST_SETTING.test(text));
    const flags: Flag[] = [];
    if (tests.has(path)) flags.push({ kind: "test_collision", path });
    if (configures && !gold.has(path)) flags.push({ kind: "test_configuration", path });
    return flags;
  });
}

/**
 * Each path that a patch touches, with the text of its hunks. The parser is given one header at a time, because it
 * trusts a hunk's line counts and the harness does not: a wrong count would hide the next file.
 */
function filesOf(patch: string): Map<string, string> {
  const files = new Map<string, string>();
  let current: string | undefined;
  for (const part of patch.replaceAll("\r\n", "\n").split(/^(?=diff --git |--- |\+\+\+ |@@ )/m)) {
    const paths = pathsIn(part);
    for (const path of paths) files.set(path, files.get(path) ?? "");
    current = paths.at(-1) ?? current;
    if (current && paths.length === 0) files.set(current, files.get(current) + part);
  }
  return files;
}

/** Without the first folder, which the harness strips whatever its name. */
function pathsIn(part: string): string[] {
  const name = /^(?:---|\+\+\+) (.*)/.exec(part)?.[1];
  if (name === undefined && !part.startsWith("diff --git ")) return [];
  const header = name === undefined ? part.replace(/^(---|\+\+\+|@@)\s.*/ms, "") : `--- ${name}\n+++ ${name}\n`;
  return namesIn(header).flatMap((each) => /^[^/]+\/(.+)/s.exec(each ?? "")?.[1] ?? []);
}

function namesIn(header: string): (string | undefined)[] {
  try {
    return parsePatch(header).flatMap((file) => [file.isCopy ? undefined : file.oldFileName, file.newFileName]);
  } catch {
    // It lacks a name, so nothing can apply it.
    return [];
  }
}
