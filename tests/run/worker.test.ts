import { fork } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { fleetRedis } from "../../rig/redis.ts";
import { until } from "../../rig/until.ts";
import { listWorkers } from "../../src/queue/workers.ts";
import { userFolder } from "../support/cli.ts";

test("a worker joins its fleet under a process manager, which gives it a channel as a controller does", async () => {
  await using redis = await fleetRedis();
  using folder = userFolder();
  const worker = fork(folder.main, ["worker", "--redis", redis.url], { env: folder.env, execArgv: [], silent: true });
  onTestFinished(() => void worker.kill("SIGKILL"));
  const { id } = await until(async () => (await listWorkers(redis.client))[0]);
  expect(id).toContain(`-${worker.pid}-`);
});
