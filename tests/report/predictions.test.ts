import { expect, test } from "vitest";
import { exportArm } from "../../src/api/export.ts";
import { importArm } from "../../src/api/import.ts";
import { report } from "../../src/api/report.ts";
import { show } from "../../src/api/show.ts";
import { verify } from "../../src/api/verify.ts";
import { experiment, RUN } from "../support/experiment.ts";

test("a real run's predictions, exported and imported again, are graded by the harness", async () => {
  await using study = await experiment({ tasks: 3 });
  await study.ok(...RUN);
  const root = study.path;
  const lines = (await exportArm("x", { root, format: "preds" })).text.trim().split("\n");
  const [right, empty, broken] = lines.map((line) => JSON.parse(line));
  const predictions = [right, { ...empty, model_patch: null }, { ...broken, model_patch: "no patch", resolved: true }];
  study.write("preds.json", Object.fromEntries(predictions.map((one) => [one.instance_id, one])));

  expect(await study.ok("import", "x", "preds.json", "--arm", "theirs")).toContain("3 of the 3 tuning tasks");
  const graded = await report("x", { root, compare: [{ arm: "theirs", baseline: "full" }] });
  expect(graded.arms).toMatchObject([
    { name: "full", rate: 1, cost_total: expect.closeTo(study.billed(), 9) },
    { name: "theirs", cost_total: null, outcomes: { resolved: 1, empty_patch: 1, did_not_apply: 1 } },
  ]);
  expect(graded.comparisons).toMatchObject([{ only_arm: 0, only_baseline: 2 }]);
  expect(await show("x", broken.instance_id, { root, arm: "theirs" })).toMatchObject([{ cause: "did_not_apply" }]);

  // As OpenHands writes it, with a trimmed patch, and one task short.
  const history = [
    { source: "agent", action: "run" },
    { source: "agent", action: "finish" },
  ];
  const output = [right, empty].map(({ instance_id, model_patch }) => {
    const test_result = { git_patch: model_patch.slice(0, -1) };
    return JSON.stringify({ instance_id, test_result, history, metrics: { accumulated_cost: 0.25 } });
  });
  study.write("output.jsonl", output.join("\n"));
  // An import that was cut short takes no other file until it has been resumed.
  const hands = { root, arm: "hands" };
  await expect(importArm("x", "output.jsonl", { ...hands, signal: AbortSignal.abort() })).rejects.toThrow();
  await expect(importArm("x", "preds.json", { ...hands, repeat: 2 })).rejects.toThrow("run it again first");
  const partial = await study.run("import", "x", "output.jsonl", "--arm", "hands");
  expect(partial).toMatchObject({ code: 0, stdout: expect.stringContaining("Mended: 2 of the patches") });
  expect(partial.stderr).toMatch(/^output.jsonl lacks 1 of the 3 tuning tasks/);
  const { arms, provenance } = await report("x", { root });
  expect(arms[2]).toMatchObject({ resolved: 2, missing: 1, cost_total: 0.5, compaction: { steps: 4 } });
  expect(provenance.spend.confirmed).toBeCloseTo(study.billed(), 9);

  await study.ok("import", "x", "output.jsonl", "--arm", "hands", "--absent", "unresolved");
  expect((await report("x", { root })).arms[2]).toMatchObject({
    rate: 2 / 3,
    import_files: [{ trials: 2, mended: 2 }, { counted_unresolved: { absent: [broken.instance_id] } }],
  });
  expect((await verify("x", { root })).problems).toEqual([]);
});
