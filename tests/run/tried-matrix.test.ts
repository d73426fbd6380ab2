import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { experiment } from "../support/experiment.ts";

test("--arm takes a matrix's name, and a tried task can be shown with no registration", async () => {
  await using x = await experiment({ commands: ["echo $((6 * 7))"] });
  rmSync(join(x.path, "preregistration"), { recursive: true });
  const task = x.rows[0].instance_id;
  x.edit({ sample: { formal: 5 }, arms: { m: { matrix: { "limits.steps": [8, 9] } }, "m-other": {} } });

  const tried = await x.ok("try", "x", task, "--arm", "m");
  expect(tried.match(/^m-\S+/gm).toSorted()).toEqual(["m-steps-8", "m-steps-9"]);
  const shown = await x.ok("show", "x", task, "--arm", "m-steps-9");
  expect(shown.match(/^\S+ in m-\S+$/gm)).toEqual([`${task} in m-steps-9`]);
  expect(shown).toContain("│ 42");
});
