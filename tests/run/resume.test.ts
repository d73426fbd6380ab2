import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isAlive } from "../../rig/fleet.ts";
import { until } from "../../rig/until.ts";
import { privateAddress } from "../../src/controller/private-redis.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { cachePath } from "../../src/formats/installation.ts";
import { connectRedis } from "../../src/queue/redis.ts";
import { containersOf, experiment, holdAt, pidOf, RUN } from "../support/experiment.ts";

async function privateRedisPid(x) {
  const folder = cachePath("experiments", sha256(join(realpathSync(x.path), "x")).slice(0, 16));
  using redis = await connectRedis(privateAddress(folder));
  return Number(/process_id:(\d+)/.exec(await redis.info("server"))[1]);
}

test.concurrent("after kill -9 of the controller, every strategy goes on from its last step", async () => {
  const { held, meddle } = holdAt(7);
  const tight = { limit: 8000, threshold: 4000 };
  await using x = await experiment({
    commands: [
      "echo $RANDOM$RANDOM $(date +%N) | tee stamp.txt; echo outside > /tmp/kept",
      ...Array(5).fill("seq 1000 1700"),
      "cat stamp.txt /tmp/kept",
    ],
    arms: {
      full: { context: { strategy: "none" } },
      handoff: { context: { strategy: "handoff", ...tight } },
      structured: { context: { strategy: "structured", ...tight } },
    },
    meddle,
  });
  const run = x.start(...RUN);
  await until(() => held.size === 3);
  const pids = [await privateRedisPid(x), pidOf(await until(() => x.events("claim")[0]))];
  run.child.kill("SIGKILL");
  await until(() => !pids.some(isAlive));

  await x.ok(...RUN);
  expect(x.results().map(({ resolved }) => resolved)).toEqual([true, true, true]);
  expect(x.events("call")).toHaveLength(x.server.totals.calls);
  expect(x.events("request")).toHaveLength(x.server.totals.calls + 3);
  for (const [index, journal] of x.journals().entries()) {
    const outputs = journal.filter(({ type }) => type === "action").map(({ output }) => output);
    expect(outputs[6]).toBe(`${outputs[0]}outside\n`);
    expect(readFileSync(x.filesNamed("1/patch.diff")[index], "utf8")).toContain(`+${outputs[0]}`);
    expect(journal.some(({ type }) => type === "compaction")).toBe(index > 0);
  }
  expect(await x.ok("status", "x")).toMatch(/up to \$[\d.]+ possibly billed/);
  expect(await containersOf(held)).toEqual([]);
  await x.ok("verify", "x");
});

test.concurrent("a run outlives kill -9 of its private Redis and of its worker", async () => {
  const { held, meddle } = holdAt(2);
  await using x = await experiment({ meddle });
  const run = x.start(...RUN);
  await until(() => held.size === 1);
  const worker = pidOf(await until(() => x.events("claim")[0]));
  process.kill(await privateRedisPid(x), "SIGKILL");
  process.kill(worker, "SIGKILL");

  const { code, stderr } = await run.ended;
  expect(code, stderr).toBe(0);
  expect(x.results()).toMatchObject([{ resolved: true }]);
  expect(x.server.totals).toMatchObject({ requests: 4, calls: 3 });
  expect(await containersOf(held)).toEqual([]);
});
