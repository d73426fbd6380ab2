import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { wilson } from "../../src/analysis/intervals.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { verify } from "../../src/api/verify.ts";
import { latestDraw } from "../../src/formats/ledger-entry.ts";
import { readLedger } from "../../src/ledger/ledger.ts";
import { named } from "../support/cli.ts";
import { exp, inUserFolder, jsonl, refusalOf, rows } from "./support.ts";
import { storeSplit } from "./trials.ts";

const here = inUserFolder();
const IDS = rows(200).map(({ instance_id }) => instance_id);
const BY_OUTCOMES = { seed: 7, formal: 50, tuning: 5, stratify_by: { outcomes: "earlier.csv" } };

/** Each task's ease, from 0 to 4, is the number of the four earlier systems that resolved it. */
const easeOf = (task) => IDS.indexOf(task) % 5;
const earlier = (ids = IDS) =>
  ids.flatMap((task) => [0, 1, 2, 3].map((system) => ({ system, instance_id: task, resolved: system < easeOf(task) })));
const csv = (table) => ["system,instance_id,resolved", ...table.map((line) => Object.values(line).join())].join("\n");

function setUp(table = earlier(), sample = BY_OUTCOMES) {
  here.folder.write("tasks.jsonl", jsonl(rows(200)));
  here.folder.write("earlier.csv", csv(table));
  here.edit({ sample, arms: { full: {} } });
}

async function finish() {
  await exp.freeze();
  await storeSplit("formal", ({ task }) => ({ resolved: easeOf(task) >= 2 }));
  return (await report("exp")).arms[0];
}

test("strata from a table are drawn, stored, credited, explained and verified", async () => {
  setUp();
  const registered = await here.folder.ok("register", "exp");
  expect(registered).toContain("grouped by how often 4 earlier systems resolved them");
  expect(registered).toMatch(/50 tasks do the work of about 8\d\./);
  const { strata } = latestDraw(readLedger(named("exp")));
  expect(strata.map(([name, ids]) => [name, ids.length])).toEqual(
    [0, 25, 50, 75, 100].map((percent, index) => [`${index + 1}: ${percent}% resolved`, 40]),
  );
  for (const ease of [0, 1, 2, 3, 4]) {
    expect(exp.plan().sample.formal.filter((task) => easeOf(task) === ease)).toHaveLength(10);
  }

  const arm = await finish();
  expect(arm).toMatchObject({ rate: 0.6, ci_plain: wilson(30, 50) });
  expect(arm.effective_tasks).toBeGreaterThan(100);
  expect(arm.ci).toEqual(wilson(0.6 * arm.effective_tasks, arm.effective_tasks));
  const text = await renderReport(await report("exp"), "md");
  expect(text).toMatch(/Plain interval[\s\S]*46\.2–72\.4%[\s\S]*Strata: tasks were grouped by how often 4 earlier/);
  expect(here.folder.read("preregistration/exp/plan.md")).toContain(exp.plan().sample.outcomes.sha256);
  expect(await verify("exp")).toMatchObject({ problems: [], notes: [] });

  here.folder.write("earlier.csv", csv(earlier(IDS.slice(1))));
  expect((await verify("exp")).problems).toEqual([expect.stringContaining("earlier.csv does not have the strata")]);
  expect(await refusalOf(exp.freeze)).toContain("sample.outcomes.sha256");

  rmSync("earlier.csv");
  expect(await verify("exp")).toMatchObject({ problems: [], notes: [expect.stringContaining("cannot be read")] });
  await exp.freeze();
  expect((await report("exp")).arms[0].ci).toEqual(arm.ci);
});

test("the same verdicts in another file, format and order are the same plan", async () => {
  setUp();
  await exp.register();
  here.folder.write("experiments/moved.jsonl", jsonl(earlier().reverse()));
  here.edit({ sample: { ...BY_OUTCOMES, stratify_by: { outcomes: "moved.jsonl" } }, arms: { full: {} } });
  expect(await refusalOf(exp.amend)).toContain("There is nothing to amend");
});

test("tasks that the table lacks are a stratum of their own, with their share of the sample", async () => {
  setUp(earlier(IDS.slice(40)));
  await exp.register();
  expect(latestDraw(readLedger(named("exp"))).strata.at(-1)).toEqual(["not in the table", IDS.slice(0, 40).sort()]);
  expect(exp.plan().sample.formal.filter((task) => IDS.indexOf(task) < 40)).toHaveLength(10);
  expect(exp.plan().sample.outcomes).toMatchObject({ lacking: 40, systems: 4 });
});

test("tasks that are listed by hand take no credit, and `register` says so", async () => {
  setUp(earlier(), { ...BY_OUTCOMES, formal: IDS.slice(0, 20) });
  expect(await here.folder.ok("register", "exp")).toContain("They save nothing, as sample.formal lists its tasks");
  const arm = await finish();
  expect(arm.ci).toEqual(wilson(12, 20));
  expect(arm).not.toHaveProperty("ci_plain");
});

test.each([
  [{ outcomes: "absent.csv" }, "exp.yaml:9: sample.stratify_by.outcomes names absent.csv, which is neither in"],
  [{ outcomes: "other.csv" }, "which has none of the dataset's tasks"],
  ["outcomes", "must be repo, difficulty, null or { outcomes: FILE }"],
])("stratify_by: %j is refused", async (stratify_by, message) => {
  here.folder.write("other.csv", "instance_id,resolved\nother__task-1,true");
  here.edit({ sample: { seed: 1, formal: 5, stratify_by } });
  expect(await refusalOf(exp.register)).toContain(message);
});
