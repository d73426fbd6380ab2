import { expect, test } from "vitest";
import { experiment, RUN } from "../support/experiment.ts";

test("a real run's predictions, exported and imported again, are graded by the harness", async () => {
  await using study = await experiment({ tasks: 3 });
  await study.ok(...RUN);
  const lines = (await study.ok("export", "x", "--format", "preds")).trim().split("\n");
  const [right, empty, broken] = lines.map((line) => JSON.parse(line));
  const predictions = [right, { ...empty, model_patch: null }, { ...broken, model_patch: "no patch", resolved: true }];
  study.write("preds.json", Object.fromEntries(predictions.map((one) => [one.instance_id, one])));

  expect(await study.ok("import", "x", "preds.json", "--arm", "theirs")).toContain("3 of the 3 tuning tasks");
  const report = JSON.parse(await study.ok("report", "x", "--format", "json", "--compare", "theirs", "full"));
  expect(report.arms).toMatchObject([
    { name: "full", rate: 1, cost_total: expect.closeTo(study.billed(), 9) },
    { name: "theirs", cost_total: null, outcomes: { resolved: 1, empty_patch: 1, did_not_apply: 1 } },
  ]);
  expect(report.comparisons).toMatchObject([{ only_arm: 0, only_baseline: 2 }]);
  expect(await study.ok("show", "x", broken.instance_id, "--arm", "theirs")).toContain("did not apply");
  await study.ok("verify", "x");
});
