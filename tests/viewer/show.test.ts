import { expect, test } from "vitest";
import { endingEvents, stepEvents, writtenRun } from "../../rig/written-run.ts";
import { amend } from "../../src/api/amend.ts";
import { userFolder } from "../support/cli.ts";

const PYTEST = `=================================== FAILURES ===================================
______________________________ TestSum.test_add_all ______________________________
E       another test's error
________________________________ TestSum.test_add ________________________________
>       assert add(1, 2) == 3
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _
E       TypeError: pytest's reason
==================================== PASSES ====================================`;
const DJANGO = `test_len (kit.tests.Lists) ... FAIL
======================================================================
FAIL: test_len (kit.tests.Lists)
----------------------------------------------------------------------
AssertionError: Django's reason
======================================================================`;

test("show picks each failure out of a long test output, and prices the steps as the row does", async () => {
  using folder = userFolder();
  const run = await writtenRun(folder.path, 1, { arms: { full: {} } });
  const [trial] = run.pending();
  const noise = "test_other ... ok\n".repeat(2000);
  const failing = {
    target: ["tests/test_sum.py::TestSum::test_add"],
    other: ["test_len (kit.tests.Lists)", "unheard of"],
  };
  const output = [noise, PYTEST, DJANGO, noise].join("\n");
  run.begin(trial);
  run.finish(trial.id, [
    ...stepEvents(1, "ls", "sum.py"),
    ...endingEvents(trial.id.task, { outcome: "unresolved", ...failing, output }),
  ]);
  await run.edit({ model: { name: "scripted", prices: { input: 400, cached_input: 40, output: 2000 } } });
  await amend("x", { root: folder.path, reason: "The prices were wrong" });

  const shown = await folder.ok("show", "x", trial.id.task);
  expect(shown).toMatch(
    /How \S+test_add failed\n.*TestSum\.test_add _+\n.*assert add.*\n.*\n.*pytest's reason\nHow test_len/,
  );
  expect(shown).toMatch(/Django's reason\nTest output\n/);
  expect(shown).not.toContain("another test's error");
  expect(shown).toMatch(/Cost: \$1\.00\..*corrected prices.*Step 1: 2,000 tokens in, 100 out, \$1\.00/s);
});
