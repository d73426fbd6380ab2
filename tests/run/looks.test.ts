import { expect, test } from "vitest";
import { fleetRedis } from "../../rig/redis.ts";
import { until } from "../../rig/until.ts";
import { readLines } from "../../src/formats/jsonl.ts";
import { taskOrder } from "../../src/tasks/sample.ts";
import { experiment } from "../support/experiment.ts";

const FORMAL = ["run", "x", "--split", "formal"];

// With equal arms and this margin, Tango's z is 2.83 after two tasks, 4.0 after four and 4.9 after six. The three
// looks ask for 3.71, 2.51 and 1.99.
const PLAN = {
  sample: { seed: 1, formal: 6 },
  looks: 3,
  arms: { full: {}, brief: { instructions: "Be brief." } },
  comparisons: [{ arm: "brief", baseline: "full", margin: 0.8 }],
};

test("a run stops at the same look through one arm at a time, a kill and two workers, and spends nothing past it", async () => {
  let hold: Promise<void> | undefined;
  let release = () => {};
  let held = 0;
  await using redis = await fleetRedis();
  await using x = await experiment({
    ...PLAN,
    commands: [],
    meddle: async () => {
      if (hold && held++ === 0) await hold;
    },
  });
  const ledger = () => readLines(`${x.path}/preregistration/x/ledger.jsonl`);
  const looks = () => ledger().flatMap(({ look }) => look ?? []);
  const order = taskOrder(ledger()[0].plan, "formal");
  const begun = () => x.filesNamed("journal.jsonl").map((path) => order.findIndex((task) => path.includes(task)));
  await x.ok("freeze", "x", "--without-controls");
  expect(await x.ok(...FORMAL, "--dry-run")).toMatch(/12 formal trials would run if no look[\s\S]*% of its trials/);

  const oneArm = await x.run(...FORMAL, "--arm", "full");
  expect(oneArm).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("look 1, which also needs 2 trials of brief"),
  });
  expect([begun().sort(), looks()]).toEqual([[0, 1], []]);

  // One of the first look's trials is slow, and the controller is killed while it waits.
  hold = new Promise((resolve) => (release = resolve));
  for (let worker = 0; worker < 2; worker++) x.start("worker", "--redis", redis.url, "--concurrency", "2");
  const killed = x.start(...FORMAL, "--redis", redis.url);
  await until(() => x.results().length === 3);
  killed.child.kill("SIGKILL");
  await killed.ended;
  expect([begun().sort(), looks()]).toEqual([[0, 0, 1, 1], []]);
  release();

  expect(await x.ok(...FORMAL, "--redis", redis.url)).toContain("Look 2 stopped full and brief after 4 tasks.");
  expect(looks().map(({ tasks, stopped }) => [tasks, stopped.length])).toEqual([
    [2, 0],
    [4, 2],
  ]);
  expect(begun().sort()).toEqual([0, 0, 1, 1, 2, 2, 3, 3]);
  expect(x.server.totals.calls).toBe(16);

  const head = ledger().at(-1).hash;
  expect(await x.ok(...FORMAL)).toContain("Done: 8 formal trials.");
  expect([ledger().at(-1).hash, x.server.totals.calls]).toEqual([head, 16]);
  expect(JSON.parse(await x.ok("report", "x", "--format", "json"))).toMatchObject({
    finished: true,
    arms: [{ tasks: 4, stopped: { look: 2, looks: 3, planned_tasks: 6 } }, { tasks: 4 }],
    comparisons: [{ tasks: 4, non_inferior: true }],
  });
  expect(await x.ok("verify", "x")).not.toContain("unfinished");
});
