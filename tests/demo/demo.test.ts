import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModelServer } from "../../src/demo/model-server.ts";
import { userFolder } from "../support/cli.ts";

test("the demo runs a frozen experiment in a folder of its own, compacts, ends on one screen, and never calls the user's model", async () => {
  await using usersModel = await startModelServer(() => ({ text: "Paid for." }));
  using temporary = userFolder();
  const settings = {
    OPENAI_BASE_URL: usersModel.url,
    SWETRIAL_REDIS_URL: "redis://127.0.0.1:9",
    TMPDIR: temporary.path,
  };
  using folder = userFolder({}, settings);
  const output = await folder.ok("demo");
  expect(output).toContain("6 of 6 tasks passed their controls");
  expect(output).toContain("demo verifies");
  const lastScreen = output.split("\n").slice(-24).join("\n");
  expect(lastScreen).toMatch(/^Arm .*The model was scripted.*swetrial view demo.*swetrial init mine/ms);
  for (const arm of ["full", "handoff", "structured", "outside"]) {
    expect(lastScreen).toMatch(new RegExp(`^${arm} .* 4/6 `, "m"));
  }
  expect(readdirSync(folder.path)).toEqual([]);
  expect(usersModel.totals.requests).toBe(0);

  const results = join(output.match(/^ {2}cd (.*)/m)[1], "results/demo/formal").slice(temporary.path.length);
  const files = readdirSync(join(temporary.path, results), { recursive: true });
  const trials = files
    .filter((file) => file.endsWith("result.json"))
    .map((file) => JSON.parse(temporary.read(join(results, file))));
  expect(trials).toHaveLength(24);
  for (const { arm, measures } of trials)
    expect([arm, measures.compactions > 0, measures.fallbacks]).toEqual([
      arm,
      ["handoff", "structured"].includes(arm),
      0,
    ]);
}, 600_000);
