import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { isAlive } from "../../rig/fleet.ts";
import { until } from "../../rig/until.ts";
import { dollars } from "../../src/text/figures.ts";
import { containersOf, experiment, holdAt, PRICES, pidOf, RUN } from "../support/experiment.ts";

const none = { context: { strategy: "none" } };

test("a run goes task by task, gives each trial one result, and is never paid for twice", async () => {
  const keys = new Set();
  await using x = await experiment({
    tasks: 2,
    arms: { a: none, b: { ...none, limits: { steps: 1 } } },
    meddle: (request) => void keys.add(request.prompt_cache_key),
  });
  expect(await x.ok(...RUN, "--dry-run")).toMatch(/^4 tuning trials would run[\s\S]*Projected cost: unknown/);
  expect(x.server.totals.requests).toBe(0);

  const { code, stderr } = await x.run(...RUN, "--concurrency", "1");
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/4\/4 done, 0 running, \$[\d.]+ spent/);
  expect(stderr).not.toContain("\x1b");
  expect(x.results().map(({ arm, exit_reason, outcome }) => [arm, exit_reason, outcome])).toEqual([
    ["a", "submitted", "resolved"],
    ["a", "submitted", "resolved"],
    ["b", "step_limit", "empty_patch"],
    ["b", "step_limit", "empty_patch"],
  ]);
  const order = x.journals().sort((p, q) => p[1].at - q[1].at);
  const [first, second, third, fourth] = order.map(([open]) => open.trial.split("/")[3]);
  expect([second, fourth]).toEqual([first, third]);
  expect(keys.size).toBe(4);
  expect(x.events("verdict").map(({ image }) => image === null)).toEqual([false, false, true, true]);
  expect(x.results().reduce((sum, { cost }) => sum + cost, 0)).toBeCloseTo(x.billed(), 10);
  expect(await containersOf(keys)).toEqual([]);
  expect(isAlive(pidOf(x.events("claim")[0]))).toBe(false);

  await x.ok(...RUN);
  expect(x.server.totals.requests).toBe(8);
  expect(await x.ok("status", "x")).toMatch(/tuning a: 2\/2 done\ntuning b: 2\/2 done\nformal a: 0\/1 done/);
  const meanOfA = (x.results()[0].cost + x.results()[1].cost) / 2;
  x.edit({ repeats: 2 });
  expect(await x.ok(...RUN, "--dry-run", "--arm", "a")).toContain(`a: 2 trials, about ${dollars(2 * meanOfA)}`);
  expect(await x.run(...RUN, "--arm", "c")).toMatchObject({ code: 2, stderr: expect.stringContaining("a, b") });
});

test("another model gets results of its own, and a deleted tuning trial is run again", async () => {
  await using x = await experiment();
  await x.ok(...RUN);
  x.edit({ model: { name: "scripted-2", prices: PRICES } });
  expect(await x.ok("status", "x")).toContain("tuning full: 0/1 done");
  await x.ok(...RUN);
  expect(new Set(x.results().map((result) => result.config)).size).toBe(2);

  for (const file of x.filesNamed("result.json")) rmSync(dirname(file), { recursive: true });
  await x.ok(...RUN);
  expect(x.results()).toHaveLength(1);
  expect(await x.ok("status", "x")).toContain(`${dollars(x.billed())} spent`);
});

test("Ctrl-C cleans up, a second run is refused meanwhile, and torn last lines are survived", async () => {
  const { held, meddle } = holdAt(2);
  await using x = await experiment({ meddle });
  const run = x.start(...RUN);
  await until(() => held.size === 1);
  expect(await x.run(...RUN)).toMatchObject({ code: 2, stderr: expect.stringContaining("already running") });
  await until(async () => /Workers: 1\n.*\n +solve x full /.test(await x.ok("status", "x")));

  run.child.kill("SIGINT");
  expect(await run.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("the same command goes on") });
  expect(await containersOf(held)).toEqual([]);
  expect(isAlive(pidOf(x.events("claim")[0]))).toBe(false);
  expect(x.results()).toEqual([]);
  for (const said of [run.stderr, await x.ok("status", "x")]) expect(said).toContain("possibly billed");

  appendFileSync(x.filesNamed("journal.jsonl")[0], '{"type":"call","at":17');
  x.write("results/x/index.jsonl", '{"version":1,"trial":{"spl');
  await x.ok(...RUN);
  expect(x.results()).toMatchObject([{ resolved: true }]);
  expect(x.server.totals.calls).toBe(3);

  const [result] = x.filesNamed("result.json");
  writeFileSync(result, readFileSync(result).subarray(0, 50));
  expect(await x.run(...RUN)).toMatchObject({ code: 2, stderr: expect.stringContaining("result.json was edited") });
});

test("a formal run that cannot work is refused before the ledger notes its start", async () => {
  await using x = await experiment({ platform: process.arch === "x64" ? "linux/arm64" : "linux/amd64" });
  const otherArchitecture = { code: 2, stderr: expect.stringContaining("its architecture is") };
  expect(await x.run(...RUN)).toMatchObject(otherArchitecture);

  await x.ok("freeze", "x", "--without-controls");
  const ledger = x.read("preregistration/x/ledger.jsonl");
  const formal = (...options) => x.run("run", "x", "--split", "formal", ...options);
  expect(await formal()).toMatchObject(otherArchitecture);
  expect((await formal("--redis", join(x.path, "absent.sock"))).stderr).toContain("Cannot use Redis");
  x.env.DOCKER_HOST = `unix://${join(x.path, "absent.sock")}`;
  expect((await formal()).stderr).toContain("Docker engine does not answer");
  x.env.OPENAI_API_KEY = "";
  expect((await formal()).stderr).toContain("OPENAI_API_KEY is not set");
  expect(x.read("preregistration/x/ledger.jsonl")).toBe(ledger);
  expect(x.server.totals.requests).toBe(0);
});
