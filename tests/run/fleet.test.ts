import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { fleetRedis } from "../../rig/redis.ts";
import { until } from "../../rig/until.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { listWorkers } from "../../src/queue/workers.ts";
import { connectDocker } from "../../worker/docker/docker.ts";
import { userFolder } from "../support/cli.ts";
import { containersOf, experiment, holdAt, PRICES, pidOf, RUN } from "../support/experiment.ts";

async function startWorkers(x, redis, count) {
  const workers = Array.from({ length: count }, () => x.start("worker", "--redis", redis.url, "--concurrency", "2"));
  await until(async () => (await listWorkers(redis.client)).length === count);
  return workers;
}

function untilIdle(redis, worker) {
  return until(async () => (await listWorkers(redis.client)).find(({ id }) => id === worker)?.doing.length === 0);
}

test.concurrent("a busy worker keeps its trial; a frozen one loses it, and cannot write when it wakes", async () => {
  const [woken, cleared] = [gate(), gate()];
  let asked = 0;
  await using redis = await fleetRedis();
  await using x = await experiment({
    async meddle(_request, reply) {
      if (reply.text !== "scripted_step_2" || ++asked > 2) return;
      if (asked === 2) return cleared.promise;
      await woken.promise;
      return { tool_calls: [{ name: "bash", arguments: { command: "echo written-by-the-frozen-worker" } }] };
    },
  });
  await startWorkers(x, redis, 2);
  const run = x.start(...RUN, "--redis", redis.url);
  await until(() => asked === 1);
  await sleep(13_000);
  expect(x.events("claim")).toHaveLength(1);

  const [claim] = x.events("claim");
  process.kill(pidOf(claim), "SIGSTOP");
  await until(() => asked === 2);
  woken.resolve();
  await until(() => x.server.totals.calls === 2);
  process.kill(pidOf(claim), "SIGCONT");
  await untilIdle(redis, claim.worker);
  cleared.resolve();
  expect((await run.ended).code).toBe(0);
  expect(x.results()).toMatchObject([{ resolved: true }]);
  expect(x.server.totals.calls).toBe(4);
  expect(JSON.stringify(x.journals())).not.toContain("written-by-the-frozen-worker");
});

test.concurrent("a worker keeps its call in flight when its lock lapses, and drops it once the trial is gone", async () => {
  const answer = gate();
  const { held, meddle } = holdAt(3);
  await using redis = await fleetRedis();
  await using x = await experiment({
    commands: ["ls", "ls"],
    meddle: (request, reply) => (reply.text === "scripted_step_2" ? answer.promise : meddle(request, reply)),
  });
  await startWorkers(x, redis, 1);
  const run = x.start(...RUN, "--redis", redis.url);
  await until(() => x.server.totals.requests === 2);
  const [lock] = await redis.client.keys("swetrial:jobs:*:lock");
  await redis.client.del(lock);
  await until(() => redis.client.exists(lock));
  answer.resolve();
  await until(() => held.size === 1 && x.events("request").length >= 3);
  expect(x.events("claim")).toHaveLength(1);

  run.child.kill("SIGKILL");
  await redis.client.del(await redis.client.keys("swetrial:*:journal:*"));
  await untilIdle(redis, x.events("claim")[0].worker);
  expect(await containersOf(held)).toEqual([]);
  expect(x.server.totals.requests).toBe(3);
});

test.concurrent("after Ctrl-C a fleet ends its step, files and all, and makes no more calls", async () => {
  const answer = gate();
  await using redis = await fleetRedis();
  await using x = await experiment({
    commands: ["echo $RANDOM$RANDOM $(date +%N) | tee stamp.txt"],
    meddle: () => answer.promise,
  });
  await startWorkers(x, redis, 1);
  const run = x.start(...RUN, "--redis", redis.url);
  const [{ id }] = await until(async () => {
    const workers = await listWorkers(redis.client);
    return x.server.totals.requests === 1 && workers[0]?.doing.length === 1 && workers;
  });
  run.child.kill("SIGINT");
  expect((await run.ended).code).toBe(1);
  answer.resolve();
  await untilIdle(redis, id);
  expect(x.server.totals.requests).toBe(1);

  await x.ok(...RUN, "--redis", redis.url);
  expect(x.server.totals.requests).toBe(3);
  expect(x.events("fault")).toEqual([]);
  expect(readFileSync(x.filesNamed("1/patch.diff")[0], "utf8")).toContain(`+${x.events("action")[0].output}`);
});

test.concurrent("the budget holds across workers while the controller is away, and trials wait", async () => {
  const budget = 0.12;
  await using redis = await fleetRedis();
  await using x = await experiment({ tasks: 4, commands: Array(6).fill("seq 1000 2500"), limits: { budget } });
  const run = x.start(...RUN, "--redis", redis.url);
  await until(() => run.stderr.includes("No worker is connected"));
  run.child.kill("SIGKILL");
  await startWorkers(x, redis, 2);
  await until(async () => redis.client.hget((await redis.client.keys("swetrial:*:run"))[0], "pause"));
  expect(x.server.totals.calls).toBeGreaterThan(3);

  const paused = await x.run(...RUN, "--redis", redis.url);
  expect(paused).toMatchObject({ code: 1, stderr: expect.stringContaining("budget of $0.12") });
  expect(x.billed()).toBeLessThanOrEqual(budget);
  expect(x.events("call").reduce((sum, { cost }) => sum + cost, 0)).toBeCloseTo(x.billed(), 10);
  expect(x.results().filter(({ resolved }) => !resolved)).toEqual([]);

  x.edit({ limits: { budget: 10 } });
  await x.ok(...RUN, "--redis", redis.url);
  expect(x.results().map(({ resolved }) => resolved)).toEqual([true, true, true, true]);
  expect(x.server.totals.calls).toBe(4 * 8);
  expect(await redis.client.keys("swetrial:????????????????:*")).toEqual([]);
});

test("a rate limit is waited out once, by the whole fleet", async () => {
  const times = [];
  await using redis = await fleetRedis();
  await using x = await experiment({
    tasks: 4,
    async meddle() {
      const place = times.push(Date.now());
      await until(() => times.length >= 4);
      if (place === 1) return { status: 429, headers: { "retry-after": "3" } };
      if (place <= 4) await until(async () => (await redis.client.keys("swetrial:backoff:*")).length > 0);
    },
  });
  await startWorkers(x, redis, 2);
  await x.ok(...RUN, "--redis", redis.url);
  expect(times[4] - times[3]).toBeGreaterThanOrEqual(3000);
  expect(x.server.totals).toMatchObject({ requests: 13, calls: 12 });
});

test("two experiments share a Redis; when it loses everything, both go on from results/", async () => {
  const { held, meddle } = holdAt(2);
  await using redis = await fleetRedis();
  await using x = await experiment({ meddle });
  x.write("experiments/y.yaml", { ...JSON.parse(x.read("experiments/x.yaml")), title: "Another" });
  await x.ok("register", "y");
  using copy = userFolder({}, x.env);
  cpSync(x.path, copy.path, { recursive: true });
  const [first] = await startWorkers(x, redis, 1);
  const runs = ["x", "y"].map((name) => x.start("run", name, "--split", "tuning", "--redis", redis.url));
  await until(() => held.size === 2 && x.events("request").length === 4);
  expect(await copy.run(...RUN, "--redis", redis.url)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Another copy"),
  });

  first.child.kill("SIGKILL");
  await redis.client.flushall();
  await startWorkers(x, redis, 1);
  for (const run of runs) expect(await run.ended).toMatchObject({ code: 0 });
  expect(x.results()).toMatchObject([{ resolved: true }, { resolved: true }]);
  expect(x.server.totals.calls).toBe(6);
});

test.concurrent("a worker whose code differs refuses the jobs", async () => {
  await using redis = await fleetRedis();
  await using x = await experiment();
  using other = userFolder();
  for (const part of ["package.json", "dist", "worker"])
    cpSync(packagePath(part), join(other.path, part), { recursive: true });
  symlinkSync(packagePath("node_modules"), join(other.path, "node_modules"));
  appendFileSync(join(other.path, "dist/worker/agents/builtin/loop.js"), "export const edited = true;\n");
  const args = [join(other.path, "dist/src/cli/main.js"), "worker", "--redis", redis.url];
  const worker = spawn(process.execPath, args, { env: x.env, stdio: "ignore", timeout: 150_000 });
  await until(async () => (await listWorkers(redis.client)).length === 1);
  const refused = await x.run(...RUN, "--redis", redis.url);
  worker.kill();
  await once(worker, "exit");
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/its code .* differs/) });
  expect(x.server.totals.requests).toBe(0);
});

test("neither the key nor Redis's password reaches Redis, results, messages or a container", async () => {
  const [key, password] = ["sk-planted-key-0123456789", "planted-redis-password"];
  const seen = [];
  await using redis = await fleetRedis(password);
  await using x = await experiment({
    key: `${key}-right`,
    commands: ["env; cat /proc/*/environ /proc/*/cmdline"],
    model: { name: "scripted", prices: PRICES },
    async meddle(request) {
      const containers = await containersOf([request.prompt_cache_key]);
      for (const { Id } of containers) seen.push(JSON.stringify(await connectDocker().getContainer(Id).inspect()));
    },
  });
  const say = ({ stdout, stderr }) => seen.push(stdout, stderr) && stderr;
  expect(say(await x.run(...RUN, "--redis", redis.url.replace(password, `${password}-wrong`)))).toContain("WRONGPASS");
  say(await x.run(...RUN, "--redis", `redis://:${password}@[bad`));

  // The server repeats a key that it refuses.
  x.env.OPENAI_API_KEY = key;
  const [refusedWorker] = await startWorkers(x, redis, 1);
  expect(say(await x.run(...RUN, "--redis", redis.url))).toMatch(/Paused.*OPENAI_API_KEY/);
  refusedWorker.child.kill();
  say(await refusedWorker.ended);

  x.env.OPENAI_API_KEY = `${key}-right`;
  const [worker] = await startWorkers(x, redis, 1);
  say(await x.run(...RUN, "--redis", redis.url));
  say(await x.run("status", "x", "--redis", redis.url));
  say(worker);
  expect(x.events("action")[0].output).toContain("PATH=");
  expect(x.results()).toMatchObject([{ resolved: true }]);

  // Redis's append-only file holds all that was ever written to it.
  const files = [x.path, redis.dir].flatMap((dir) =>
    readdirSync(dir, { recursive: true }).map((file) => join(dir, file)),
  );
  const stored = files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "latin1"));
  expect(stored.filter((text) => text.includes("XADD") && text.includes("PATH="))).not.toEqual([]);
  expect([...seen, ...stored].filter((text) => text.includes(key) || text.includes(password))).toEqual([]);
});

function gate() {
  let resolve = () => {};
  const promise = new Promise((open) => (resolve = open));
  return { promise, resolve };
}
