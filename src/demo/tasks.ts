import { readFileSync } from "node:fs";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { packagePath } from "../formats/installation.ts";
import type { Task } from "../formats/task.ts";
import { BUGS, type Bug } from "./bugs.ts";

/** Shell commands that edit /testbed. Each changes `file` and nothing else. */
export interface Fixes {
  file: string;
  right: string;
  wrong: string;
}

export function demoTasks(image: string): Task[] {
  return BUGS.map((bug) => {
    const source = `lib/${bug.name}.sh`;
    const tests = `tests/${bug.name}.sh`;
    const testPatch = diff(tests, `${read(tests)}${bug.hiddenTest}\n`);
    return {
      instance_id: idOf(bug),
      repo: bug.repo,
      version: "1.0",
      base_commit: null,
      problem_statement: bug.report,
      patch: diff(source, edited(bug, bug.right)),
      test_patch: testPatch,
      image,
      eval_script: evalScript(tests, testPatch),
      log_parser: "parse_log_tap",
      eval_type: "pass_and_fail",
      FAIL_TO_PASS: testNames(bug.hiddenTest),
      PASS_TO_PASS: testNames(read(tests)),
      difficulty: null,
    };
  });
}

/** By task id. A wrong fix applies cleanly and fails a test. */
export function demoFixes(): Record<string, Fixes> {
  return Object.fromEntries(
    BUGS.map((bug) => {
      const file = `lib/${bug.name}.sh`;
      const write = (fix: string) => `cat > /testbed/${file} <<'EOF'\n${edited(bug, fix)}EOF`;
      return [idOf(bug), { file, right: write(bug.right), wrong: write(bug.wrong) }];
    }),
  );
}

function idOf(bug: Bug): string {
  return `${bug.repo.replace("/", "__")}-${BUGS.indexOf(bug) + 1}`;
}

function read(file: string): string {
  return readFileSync(packagePath("src/demo/testbed", file), "utf8");
}

function edited(bug: Bug, fix: string): string {
  return read(`lib/${bug.name}.sh`).replace(bug.broken, () => fix);
}

function testNames(tests: string): string[] {
  return tests.match(/(?<=^check ")[^"]+/gm) ?? [];
}

function diff(file: string, after: string): string {
  const options = { context: Infinity, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(`a/${file}`, `b/${file}`, read(file), after, undefined, undefined, options);
  return `diff --git a/${file} b/${file}\n${patch}`;
}

/** `exec 2>&1` makes one stream. With two, Docker could deliver the end marker before the output of such quick tests. */
function evalScript(tests: string, testPatch: string): string {
  return `#!/bin/bash
set -uxo pipefail
exec 2>&1
source /root/.bashrc
cd /testbed
git checkout HEAD ${tests}
git apply -v - <<'EOF_TESTS'
${testPatch}
EOF_TESTS
: '>>>>> Start Test Output'
shellkit-test ${tests}
: '>>>>> End Test Output'
git checkout HEAD ${tests}
`;
}
