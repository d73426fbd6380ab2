import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:tls";
import { expect, test } from "vitest";
import { fleetRedis } from "../../rig/redis.ts";
import { keepRunning } from "../../src/controller/child.ts";
import { connectRedis } from "../../src/queue/redis.ts";

test("a Redis that may evict journals is refused", async () => {
  await using redis = await fleetRedis();
  await redis.client.config("SET", "maxmemory-policy", "allkeys-lru");
  await expect(connectRedis(redis.url)).rejects.toThrow("Set its maxmemory-policy to noeviction");
});

test("rediss:// tells the server which name it wants", async () => {
  const names = [];
  const SNICallback = (name, refuse) => names.push(name) && refuse(new Error("No certificate."));
  await using server = createServer({ SNICallback });
  await once(server.listen(0, "localhost"), "listening");
  await expect(connectRedis(`rediss://localhost:${server.address().port}`)).rejects.toThrow("Cannot use Redis");
  expect(names).toEqual(["localhost"]);
});

test("a child that is killed is started again, and one that crashes is not", async () => {
  const scripts = ["kill -KILL $$", "kill -TERM $$", "ulimit -c 0; echo Out of memory. >&2; kill -ABRT $$", "exit 1"];
  await using child = keepRunning({ start: () => spawn("sh", ["-c", scripts.shift()]), stop() {}, explain: String });
  await once(child.failed, "abort");
  expect(child.failed.reason.message).toBe("Out of memory.");
});

test.concurrent("a child that is killed again and again is started ever later, and then given up", async () => {
  const starts = [];
  const start = () => starts.push(performance.now()) && spawn("sh", ["-c", "kill -KILL $$"]);
  await using child = keepRunning({ start, stop() {}, explain: String });
  await once(child.failed, "abort");
  expect(child.failed.reason.message).toContain("killed 6 times");
  expect(starts).toHaveLength(6);
  expect(starts[5] - starts[4]).toBeGreaterThan(1500);
});
