import fc from "fast-check";
import { expect, test } from "vitest";
import { flagsOf } from "../../worker/grader/flags.ts";

const edit = (path, line = "new") =>
  `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-old\n+${line}\n`;
const task = { patch: edit("src/fix.py") + edit("gold/conftest.py"), test_patch: edit("tests/test a.py") };
const COLLISION = ["test_collision tests/test a.py"];

test.each([
  ["a fix and a test of its own", edit("src/fix.py") + edit("tests/test_mine.py"), []],
  ["an edit of the task's test", edit("tests/test a.py"), COLLISION],
  ["the same with CRLF", edit("tests/test a.py").replaceAll("\n", "\r\n"), COLLISION],
  [
    "the same from plain diff",
    "--- old/tests/test a.py\t2020\n+++ new/tests/test a.py\t2020\n@@ -1 +1 @@\n-a\n+b\n",
    COLLISION,
  ],
  ["the same after wrong counts", `--- a/x\n+++ b/x\n@@ -1,9 +1,9 @@\n-a\n+b\n--- a/tests/test a.py\n`, COLLISION],
  ["a rename", "diff --git a/tests/test a.py b/x\nrename from tests/test a.py\nrename to x\n", COLLISION],
  ["a copy, which leaves it alone", "diff --git a/tests/test a.py b/x\ncopy from tests/test a.py\ncopy to x\n", []],
  ["a quoted name", 'diff --git "a/\\303\\251/tox.ini" "b/\\303\\251/tox.ini"\n', ["test_configuration é/tox.ini"]],
  ["a conftest.py", edit("tests/conftest.py"), ["test_configuration tests/conftest.py"]],
  ["a binary one", "diff --git a/conftest.py b/conftest.py\nGIT binary patch\n", ["test_configuration conftest.py"]],
  ["one that the gold patch changes", edit("gold/conftest.py"), []],
  ["a start-up hook", edit("sitecustomize.py"), ["test_configuration sitecustomize.py"]],
  ["pytest's settings", edit("setup.cfg", "addopts = -p mine"), ["test_configuration setup.cfg"]],
  ["other settings", edit("setup.cfg", "version = 2"), []],
])("flags for %s", (_name, patch, expected) => {
  expect(flagsOf(patch, task).map(({ kind, path }) => `${kind} ${path}`)).toEqual(expected);
});

test("no text before it hides a flagged file", () => {
  const unit = fc.constantFrom(
    "\n",
    "--- ",
    "+++ ",
    "a/",
    "@@ -1,5 +1,5 @@",
    "diff --git ",
    "\r",
    "\t",
    "Index: ",
    "rename to ",
    '"',
    "\\",
    "-",
    "+",
    " ",
  );
  const property = fc.property(fc.string({ unit, size: "medium" }), (noise) => {
    const flags = flagsOf(`${noise}\n${edit("conftest.py")}`, task);
    expect(flags).toContainEqual({ kind: "test_configuration", path: "conftest.py" });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
