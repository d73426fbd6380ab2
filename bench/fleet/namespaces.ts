// Two workers, each in a network namespace and a folder of its own, on a Redis that speaks only TLS.
// One is cut off in the middle of its trials, and let back when the other has taken them over. Needs root.
import assert from "node:assert/strict";
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { type Place, run, workFolder } from "../../rig/shell.ts";
import { MAIN } from "../../rig/swetrial.ts";
import { until } from "../../rig/until.ts";
import { scriptedEnvironment } from "../../src/demo/experiment.ts";
import { demoRun, KEY } from "./demo-run.ts";

// The controller gets a namespace too, which leaves this machine's own network as it is.
if (Object.keys(networkInterfaces()).length > 0) {
  process.exit(spawnSync("unshare", ["--net", ...process.argv], { stdio: "inherit" }).status ?? 1);
}

const address = (host: number) => `10.0.0.${host}`;
const HUB = `swt${process.pid}`;
const [STEADY, CUT_OFF] = [`${HUB}a`, `${HUB}b`];
const ip = (args: string) => run("ip", args.split(" "));

const children: ChildProcess[] = [];
function start(program: string, args: string[], place: Place): void {
  children.push(spawn(program, args, { ...place, stdio: ["ignore", "ignore", "inherit"] }));
}

async function startRedis(): Promise<NodeJS.ProcessEnv> {
  const cwd = workFolder("redis");
  const password = randomBytes(24).toString("hex");
  const certificate = `req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=fleet`;
  await run("openssl", `${certificate} -addext subjectAltName=IP:${address(1)}`.split(" "), { cwd });
  const settings = `bind ${address(1)}
    port 0
    tls-port 16379
    tls-cert-file cert.pem
    tls-key-file key.pem
    tls-auth-clients no
    requirepass ${password}
    appendonly yes
    appendfsync always`;
  writeFileSync(join(cwd, "redis.conf"), settings);
  start("redis-server", ["./redis.conf"], { cwd });
  await until(async () => (await run("ss", ["-Hltn", `src ${address(1)}:16379`])) !== "");
  return {
    SWETRIAL_REDIS_URL: `rediss://:${password}@${address(1)}:16379`,
    NODE_EXTRA_CA_CERTS: join(cwd, "cert.pem"),
  };
}

async function startWorker(name: string, host: number, env: NodeJS.ProcessEnv): Promise<void> {
  await ip(`netns add ${name}`);
  await ip(`link add ${name} up master ${HUB} type veth peer name eth0 netns ${name}`);
  await ip(`-n ${name} address add ${address(host)}/24 dev eth0`);
  await ip(`-n ${name} link set eth0 up`);
  start("ip", ["netns", "exec", name, process.execPath, MAIN, "worker", "--concurrency", "2"], {
    cwd: workFolder(name),
    env,
  });
}

await ip("link set lo up");
await ip(`link add ${HUB} up type bridge`);
await ip(`address add ${address(1)}/24 dev ${HUB}`);
try {
  const redis = await startRedis();
  await using fleet = await demoRun(address(1), redis);
  const env = { ...scriptedEnvironment(fleet.model.url), OPENAI_API_KEY: KEY, ...redis };
  await startWorker(STEADY, 2, env);
  await startWorker(CUT_OFF, 3, env);

  async function disturb() {
    await until(() => fleet.model.totals.calls > 12);
    await ip(`link set ${CUT_OFF} down`);
    console.log(`Cut one worker off\n${await fleet.swetrial("status bench")}`);
    await until(() => fleet.model.totals.calls > 110, 600_000);
    await ip(`link set ${CUT_OFF} up`);
    console.log("Let it back");
  }
  await Promise.all([fleet.swetrial("run bench --split formal"), disturb()]);
  const takenOver = (await fleet.check()).filter((solvers) => solvers.length > 1).length;
  assert(takenOver > 0, "The worker that was cut off had no trial.");
  console.log(`${takenOver} trials were taken over.`);
} finally {
  for (const child of children.reverse()) if (child.kill()) await once(child, "exit");
  await Promise.allSettled([ip(`netns delete ${STEADY}`), ip(`netns delete ${CUT_OFF}`)]);
}
