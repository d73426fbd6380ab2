import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findRedisServer, freePort } from "../src/controller/private-redis.ts";
import { connectRedis } from "../src/queue/redis.ts";
import { until } from "./until.ts";

/** A fleet's Redis on loopback: persistent, and behind a password. Use it with `await using`. */
export async function fleetRedis(password = "fleet-password") {
  const port = await freePort();
  const dir = mkdtempSync(join(tmpdir(), "swetrial-test-redis-"));
  const settings = { port, dir, bind: "127.0.0.1", requirepass: password, appendonly: "yes", appendfsync: "always" };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const url = `redis://:${password}@127.0.0.1:${port}`;
  const start = () => spawn(findRedisServer() ?? "redis-server", args, { stdio: "ignore" });
  let server = start();
  const client = await until(() => connectRedis(url).catch(() => undefined));
  const kill = () => server.kill("SIGKILL") && once(server, "exit");
  return {
    url,
    dir,
    client,
    async restart() {
      await kill();
      server = start();
      await client.ping();
    },
    async [Symbol.asyncDispose]() {
      client.disconnect();
      await kill();
      rmSync(dir, { recursive: true });
    },
  };
}
