import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { fleetRedis } from "../../rig/redis.ts";
import { until } from "../../rig/until.ts";
import { status } from "../../src/api/status.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { atMost } from "../../src/formats/spend.ts";
import { checkLock, lockExperiment, workFolder } from "../../src/ledger/lock.ts";
import { recordPins } from "../../src/ledger/run-entries.ts";
import { keysOf } from "../../src/queue/redis.ts";
import { userFolder } from "../support/cli.ts";
import { experiment, holdAt, RUN } from "../support/experiment.ts";
import { followAdvice } from "./advice.ts";

const FORMAL = ["run", "x", "--split", "formal"];
const lockFiles = ({ path }) => readdirSync(path).filter((name) => name.startsWith(".swetrial"));
const spendOf = async (x) => (await status("x", { root: x.path })).spend;

async function interrupted(x, command, when) {
  const run = x.start(...command);
  await until(when);
  run.child.kill("SIGINT");
  return run.ended;
}

test.concurrent("Ctrl-Z stops the spending and keeps the run, however long it lasts", async () => {
  let answer = () => {};
  const asked = new Promise((resolve) => (answer = resolve));
  await using redis = await fleetRedis();
  await using x = await experiment({ meddle: () => asked });
  x.start("worker", "--redis", redis.url);
  const run = x.start(...RUN, "--redis", redis.url);
  await until(() => x.server.totals.requests === 1);
  run.child.kill("SIGSTOP");
  const keys = keysOf(JSON.parse(x.read("preregistration/x/ledger.jsonl").split("\n")[0]).hash.slice(0, 16));
  await until(async () => !(await redis.client.exists(keys.awake)));
  answer();
  const [stream] = await redis.client.keys(keys.journal("*"));
  await until(async () => String(await redis.client.xrange(stream, "-", "+")).includes('"type":"files"'));
  utimesSync(join(x.path, ".swetrial-x.lock"), 0, 0);
  const second = await x.run(...RUN);
  expect(second).toMatchObject({ code: 2, stderr: expect.stringContaining("is suspended") });
  await sleep(500);
  expect(x.server.totals.requests).toBe(1);

  execFileSync("sh", ["-c", /kill -CONT \d+/.exec(second.stderr)[0]]);
  expect(await run.ended).toMatchObject({ code: 0 });
  expect(x.results()).toMatchObject([{ resolved: true, resumes: 0 }]);
  expect(x.server.totals.requests).toBe(3);
  expect(lockFiles(x)).toEqual([]);
});

test.concurrent("a formal trial that is deleted or damaged loses no spend, is on record, and blocks nothing", async () => {
  const { held, meddle } = holdAt(2);
  await using x = await experiment({ arms: { a: {}, b: { instructions: "Be brief." } }, meddle });
  await x.ok("freeze", "x", "--without-controls");
  const stopped = await interrupted(x, FORMAL, () => held.size === 2);
  const before = await spendOf(x);
  expect(before.confirmed).toBeCloseTo(x.billed(), 10);

  const [deleted, damaged] = x.filesNamed("journal.jsonl");
  rmSync(dirname(deleted), { recursive: true });
  rmSync(join(x.path, "results/x/unfinished.json"));
  writeFileSync(damaged, readFileSync(damaged, "utf8").replace('{"type":"call"', "garbage"));
  expect(await spendOf(x)).toEqual(before);
  expect(stopped.stderr).toMatch(/\n {2}swetrial run x --split formal\n$/);
  const partly = await x.run(...FORMAL);
  expect(partly).toMatchObject({ code: 1, stderr: expect.stringMatching(/is not JSON.* delete the trial's folder/) });
  expect(x.results()).toMatchObject([{ arm: "a", resolved: true, restarts: 1 }]);

  rmSync(dirname(damaged), { recursive: true });
  await x.ok(...FORMAL);
  expect(x.results().map(({ restarts }) => restarts)).toEqual([1, 1]);
  const after = await spendOf(x);
  expect(after.confirmed).toBeCloseTo(x.billed(), 10);
  expect(after.possibly_billed).toBeCloseTo(before.possibly_billed + before.in_flight, 10);
  expect(x.filesNamed("unfinished.json")).toEqual([]);

  // The user's own rules do not keep any of the record out of a commit.
  x.write(".gitignore", "*.log\n*.jsonl\n*.diff\n*.txt\n");
  using clone = userFolder({}, x.env);
  const commit = "git init -q && git add . && git -c user.name=A -c user.email=a@example.com commit -qm Record";
  execFileSync("sh", ["-c", `${commit} && git clone -q . ${clone.path}`], { cwd: x.path });
  await clone.ok("verify", "x");
});

test.concurrent("after a spent budget and a lost result, the advice leads to a finished run", async () => {
  await using x = await experiment({
    commands: [],
    sample: { seed: 1, formal: 2, tuning: 0 },
    limits: { budget: 0.001 },
  });
  await x.ok("freeze", "x", "--without-controls");
  const paused = await x.run(...FORMAL);
  expect(paused).toMatchObject({ code: 1, stderr: expect.stringContaining("Raise limits.budget") });
  x.edit({ limits: { budget: 10 } });
  expect(await followAdvice(x, paused)).toContain("Done: 2 formal trials");

  rmSync(dirname(x.filesNamed("result.json")[0]), { recursive: true });
  const refused = await x.run(...FORMAL);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("is never run again") });
  await followAdvice(x, refused);
  expect(await x.ok(...FORMAL)).toContain("Done: 1 formal trial");
  expect((await spendOf(x)).confirmed).toBeCloseTo(x.billed(), 10);
  await x.ok("verify", "x");
});

/** Mounts a small disk on `folder` until disposal. `mount` changes its options. */
function smallDisk(folder, skip) {
  mkdirSync(folder, { recursive: true });
  const mount = (options) => spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", folder]).status === 0;
  skip(!mount("size=64k"), "only root can mount a small disk");
  return { mount, [Symbol.dispose]: () => spawnSync("umount", ["--lazy", folder]) };
}

test.concurrent("a full or read-only disk is named with its fix, and leaves no lock", async ({ skip }) => {
  await using x = await experiment({ commands: ["seq 30000"] });
  {
    using _ = smallDisk(workFolder(new Experiment(x.path, "x")), skip);
    expect((await x.run(...RUN)).stderr).toMatch(/The private Redis stopped.*The disk of \S+ is full/s);
  }
  rmSync(join(x.path, "results"), { recursive: true });
  using disk = smallDisk(join(x.path, "results"), skip);
  const billedBefore = x.billed();
  const full = await x.run(...RUN);
  expect(full).toMatchObject({ code: 1, stderr: expect.stringMatching(/journal.jsonl: the disk is full. Free/) });
  disk.mount("remount,ro,size=64m");
  const readOnly = await x.run(...RUN);
  expect(readOnly).toMatchObject({ code: 1, stderr: expect.stringMatching(/results.x.*: the disk is read-only/) });
  expect(lockFiles(x)).toEqual([]);

  disk.mount("remount,rw");
  await followAdvice(x, readOnly);
  expect(x.results()).toMatchObject([{ resolved: true }]);
  expect(x.events("call")).toHaveLength(3);
  expect(atMost(await spendOf(x))).toBeGreaterThanOrEqual(x.billed() - billedBefore - 1e-9);
});

test.concurrent("a journal that is longer than the longest string stops no command and no other trial", async () => {
  const { held, meddle } = holdAt(2);
  const arms = { huge: {}, other: { instructions: "Be brief." } };
  await using x = await experiment({ arms, meddle: (...call) => (held.size === 0 ? meddle(...call) : undefined) });
  await interrupted(x, [...RUN, "--arm", "huge"], () => held.size === 1);
  const before = await spendOf(x);
  // As 0.1.0 stored a file of 8 MB that changed at every step.
  const changes = [{ path: "big.log", mode: "100644", content: Buffer.alloc(8e6).toString("base64") }];
  const line = Buffer.from(`${JSON.stringify({ type: "files", at: Date.now(), action: 1, changes })}\n`);
  const [journal] = x.filesNamed("journal.jsonl");
  for (let step = 0; step < 54; step++) appendFileSync(journal, line);

  x.env.NODE_OPTIONS = "--max-old-space-size=200";
  const [shown] = await Promise.all([
    x.ok("show", "x", x.rows[0].instance_id, "--arm", "huge"),
    x.ok(...RUN, "--arm", "other"),
  ]);
  expect(shown).toContain("scripted_step_1");
  expect(await spendOf(x)).toEqual({ ...before, confirmed: expect.closeTo(x.billed(), 10) });
});

test.concurrent("a Redis that cannot read its files or is full, and a pinned image that is gone, each have a way on", async () => {
  await using x = await experiment({ commands: [] });
  const folder = workFolder(new Experiment(x.path, "x"));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "appendonly.aof"), "garbage\n");
  const unreadable = await x.run(...RUN);
  rmSync(/delete (\S+),/.exec(unreadable.stderr)[1], { recursive: true });

  recordPins(new Experiment(x.path, "x"), { images: { [x.rows[0].image]: `sha256:${sha256("gone")}` }, windows: {} });
  const { stderr } = await x.run(...RUN);
  expect(stderr).toContain("which this engine lacks");
  await followAdvice(x, { stderr: /^.*--repin --reason.*$/m.exec(stderr.slice(stderr.indexOf("Every attempt")))[0] });

  await using redis = await fleetRedis();
  await redis.client.config("SET", "maxmemory", "1");
  const full = await x.run(...RUN, "--redis", redis.url);
  expect(full).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Raise its maxmemory.*--redis redis:..:PASSWORD@/s),
  });
  expect(await followAdvice(x, unreadable)).toContain("Done: 1 tuning trial");
});

test.each(["while it holds the lock", "as it ends"])("Ctrl-C of a short command %s leaves no lock", async (when) => {
  using folder = userFolder();
  const script = `
    const { lockExperiment } = await import(${JSON.stringify(packagePath("dist/src/ledger/lock.js"))});
    const lock = await lockExperiment({ root: ".", name: "x" });
    setTimeout(() => {}, 60000);
    process.kill(process.pid, "SIGINT");
    ${when === "as it ends" ? "await lock[Symbol.asyncDispose]();" : ""}`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script], { cwd: folder.path });
  expect(await once(child, "exit")).toEqual([null, "SIGINT"]);
  expect(lockFiles(folder)).toEqual([]);
});

test("a lock is free once its process is gone, and a command whose lock another machine took writes no more", async () => {
  using folder = userFolder();
  const experiment = new Experiment(folder.path, "x");
  const first = await lockExperiment(experiment);
  const holder = folder.read(".swetrial-x.holder");
  folder.write(".swetrial-x.holder", "another-machine 1 1");
  expect(() => checkLock(experiment)).toThrow("Another command took over x");
  await first[Symbol.asyncDispose]();
  await expect(lockExperiment(experiment)).rejects.toThrow("already running");

  // The same process id with another start time, as after a reboot.
  folder.write(".swetrial-x.holder", `${holder}0`);
  await (await lockExperiment(experiment))[Symbol.asyncDispose]();
  expect(lockFiles(folder)).toEqual([]);
});
