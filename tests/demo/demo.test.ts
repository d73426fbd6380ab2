import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModelServer } from "../../src/demo/model-server.ts";
import { userFolder } from "../support/cli.ts";

test("the demo runs a frozen experiment in a folder of its own, compacts, and never calls the user's model", async () => {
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
  expect(output).toMatch(/The model was scripted[\s\S]*swetrial run mine --split tuning\n$/);
  for (const arm of ["full", "handoff", "structured"]) expect(output).toMatch(new RegExp(`^${arm} .* 4/6 `, "m"));
  expect(readdirSync(folder.path)).toEqual([]);
  expect(usersModel.totals.requests).toBe(0);

  const results = join(output.match(/patches are in (.*)/)[1], "results/demo/formal").slice(temporary.path.length);
  const files = readdirSync(join(temporary.path, results), { recursive: true });
  const trials = files
    .filter((file) => file.endsWith("result.json"))
    .map((file) => JSON.parse(temporary.read(join(results, file))));
  expect(trials).toHaveLength(18);
  for (const { arm, measures } of trials)
    expect([arm, measures.compactions > 0, measures.fallbacks]).toEqual([arm, arm !== "full", 0]);
}, 600_000);
