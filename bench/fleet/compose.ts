// Runs an experiment on docker-compose.yml's Redis and two workers, and restarts that Redis on the way.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { run, workFolder } from "../../rig/shell.ts";
import { until } from "../../rig/until.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { demoRun, KEY } from "./demo-run.ts";

const BASE = "swetrial-bench-fleet-base";
const project = `swetrial-fleet-${process.pid}`;
const password = randomBytes(24).toString("hex");
const engine = await run("docker", ["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]);
const env: NodeJS.ProcessEnv = {
  NODE_IMAGE: BASE,
  REDIS_IMAGE: BASE,
  REDIS_PASSWORD: password,
  REDIS_PORT: String(20_000 + (process.pid % 10_000)),
  DOCKER_SOCKET: engine.trim().replace("unix://", ""),
  CONCURRENCY: "2",
  OPENAI_API_KEY: KEY,
};
const files = "--env-file /dev/null -f docker-compose.yml -f bench/fleet/host-network.yml";
const compose = (args: string) =>
  run("docker-compose", `-p ${project} ${files} ${args}`.split(" "), { cwd: packagePath(), env });

console.error("Building the base image and the worker's");
await run(packagePath("bench/base-image.sh"), []);
const cwd = workFolder("fleet-base");
const programs = 'cp -L "$(command -v node)" . && cp -rL "$(npm root -g)/npm" .';
await run("sh", ["-c", programs], { cwd });
await run("docker", [
  "build",
  "--force-rm",
  "--network=host",
  "-t",
  BASE,
  "-f",
  packagePath("bench/fleet/Dockerfile"),
  cwd,
]);
await compose("build");

try {
  await compose("up --detach --wait redis");
  assert.match(await compose("exec -T redis redis-cli ping"), /NOAUTH/);
  assert.equal((await compose("port redis 6379")).trim(), `127.0.0.1:${env.REDIS_PORT}`);
  const gateway = await run("docker", [
    "network",
    "inspect",
    "--format",
    "{{(index .IPAM.Config 0).Gateway}}",
    `${project}_default`,
  ]);
  await using fleet = await demoRun(gateway.trim(), {
    SWETRIAL_REDIS_URL: `redis://:${password}@127.0.0.1:${env.REDIS_PORT}`,
  });
  env.OPENAI_BASE_URL = fleet.model.url;
  await compose("up --detach --scale worker=2");

  async function disturb() {
    await until(() => fleet.model.totals.calls > 20);
    console.log(await fleet.swetrial("status bench"));
    console.log("Killing Redis and starting it again");
    await compose("kill redis");
    await compose("start redis");
  }
  await Promise.all([fleet.swetrial("run bench --split formal"), disturb()]);
  await fleet.check();
  assert.doesNotMatch(await compose("logs"), new RegExp(`${password}|${KEY}`));
} catch (error) {
  console.error(await compose("logs --tail 20"));
  throw error;
} finally {
  await compose("down --volumes");
  await run("docker", ["rmi", "--no-prune", `${project}-worker`]);
}
