import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { report } from "../../src/api/report.ts";
import { view } from "../../src/api/view.ts";
import { experiment, RUN } from "../support/experiment.ts";

test("tasks are tried with no registration, are paid for from the budget, and never become formal", async () => {
  await using x = await experiment({ commands: ["echo $((6 * 7))"] });
  rmSync(join(x.path, "preregistration"), { recursive: true });
  const [tried, ...others] = x.rows.map((row) => row.instance_id);
  const arms = { m: { matrix: { "limits.steps": [8, 9] } }, "m-other": {} };
  x.edit({ sample: { formal: 5 }, limits: { budget: 5 }, arms });

  // --arm takes a matrix's name. Its trials run together, and are told one after the other.
  const first = await x.run("try", "x", tried, "--arm", "m");
  expect(first.code, first.stderr).toBe(0);
  const told = first.stderr.match(/^\S+ in m-steps-\d$|(?<=│ )(\$ echo .*|42)$|^Verdict: resolved/gm);
  const story = [expect.stringContaining(tried), "$ echo $((6 * 7))", "42", "Verdict: resolved"];
  expect(told).toEqual([...story, ...story]);
  expect(first.stdout.match(/^m-\S+/gm)).toEqual(["m-steps-8", "m-steps-9"]);
  expect(first.stdout).toContain(`m-steps-8 ${tried}: resolved (submitted after 3 steps`);
  expect(await x.ok("try", "x", tried, "--arm", "m")).toContain("It had run under these very settings");
  expect(x.server.totals.calls).toBe(6);

  const shown = await x.ok("show", "x", tried, "--arm", "m-steps-9");
  expect(shown.match(/^\S+ in m-\S+$/gm)).toEqual([`${tried} in m-steps-9`]);
  expect(shown).toContain("│ 42");
  expect(await x.ok("status", "x")).toMatch(
    /^x: not registered\ntry m-steps-8: 1\/1 done\n.*\nSpend: .* budget of \$5/,
  );
  const { arms: rows } = await report("x", { root: x.path });
  const row = { standing: "tried", tasks: 1, resolved: 1 };
  expect(rows).toMatchObject(["m-steps-8", "m-steps-9"].map((name) => ({ name, ...row })));
  expect(rows[0].cost_total + rows[1].cost_total).toBeCloseTo(x.billed(), 9);
  await using viewer = await view("x", { root: x.path, port: 0 });
  expect((await fetch(viewer.url)).status).toBe(200);
  expect(await x.run("try", "x", "no-such-task")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(others[3]),
  });

  x.edit({ sample: { formal: [tried] } });
  expect(await x.run("register", "x")).toMatchObject({ code: 2, stderr: expect.stringMatching(/tried/) });
  // Starting afresh deletes the list of tried tasks, but not their trials.
  rmSync(join(x.path, "preregistration"), { recursive: true });
  x.edit({ sample: { formal: 5 }, limits: { budget: 5 } });
  await x.ok("register", "x");
  expect(JSON.parse(x.read("preregistration/x/tried.json")).tasks).toEqual([tried]);
  expect(JSON.parse(x.read("preregistration/x/sample.json")).formal).toEqual(others.toSorted());
  expect(await x.run("try", "x", others[0])).toMatchObject({ code: 2, stderr: expect.stringContaining("formal task") });
  expect((await report("x", { root: x.path })).provenance.spend.confirmed).toBeCloseTo(x.billed(), 9);
  expect(await x.ok("verify", "x")).toContain("2 try");

  x.edit({ sample: { formal: 5 }, limits: { budget: x.billed() + 0.001, steps: 7 } });
  expect(await x.run("try", "x", tried)).toMatchObject({ code: 1, stderr: expect.stringContaining("budget") });
  expect(x.server.totals.calls).toBe(6);
});

test("a command finds the project from a folder inside it", async () => {
  await using x = await experiment();
  mkdirSync(join(x.path, "results/deep"), { recursive: true });
  for (x.cwd of [join(x.path, "experiments"), join(x.path, "results/deep")]) {
    expect(await x.ok(...RUN, "--dry-run")).toContain("1 tuning trial would run");
  }
  x.edit({ limits: { steps: 9 } });
  const again = await x.run("register", "x");
  expect(again).toMatchObject({ code: 0, stderr: expect.stringContaining("swetrial freeze x") });
  expect(again.stderr).not.toContain("amend");
});
