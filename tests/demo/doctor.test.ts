import { expect, test } from "vitest";
import { startModelServer } from "../../src/demo/model-server.ts";
import { connectDocker, enginePlatform } from "../../worker/docker/docker.ts";
import { userFolder } from "../support/cli.ts";

const platform = await enginePlatform(connectDocker());
const KEY = "the-right-key-0123456789";
const experiment = (settings) => ({
  "experiments/x.yaml": {
    dataset: { source: "tasks.json" },
    sample: { formal: 1 },
    model: { name: "scripted" },
    arms: { full: {} },
    platform,
    ...settings,
  },
});
const serve = () => startModelServer(() => ({ text: "Paid for." }), { key: KEY, window: 32_000 });

test("a sound machine passes, before the experiment is registered and with no paid call", async () => {
  await using server = await serve();
  using folder = userFolder(experiment(), { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: server.url });
  const { code, stdout, stderr } = await folder.run("doctor", "x");
  for (const subject of ["Docker", "Processor", "Redis", "Harness"])
    expect(stdout).toMatch(new RegExp(`^ok +${subject}`, "m"));
  expect(stdout).toMatch(/^ok +Model +full: .* lists scripted, with a window of 32000 tokens/m);
  // The disk is whatever this machine has.
  expect(code).toBe(/^ok +Disk .*GB free/m.test(stdout) ? 0 : 1);
  expect(stderr).toContain("No paid call");
  expect(server.totals.requests).toBe(0);
});

test("each arm's fault is named with its fix, and no key is shown", async () => {
  await using server = await serve();
  const arms = {
    name: { model: { name: "scriptd" } },
    key: { model: { provider: "other" } },
    unset: { model: { provider: "absent" } },
    window: { context: { strategy: "handoff", limit: 64_000 } },
  };
  const foreign = platform === "linux/amd64" ? "linux/arm64" : "linux/amd64";
  using folder = userFolder(experiment({ arms, platform: foreign }), {
    OPENAI_API_KEY: KEY,
    OPENAI_BASE_URL: server.url,
    OTHER_API_KEY: "the-wrong-key-0123456789",
    OTHER_BASE_URL: server.url,
  });
  const { code, stdout, stderr } = await folder.run("doctor", "x");
  expect(code).toBe(1);
  expect(stdout).toMatch(/^FAIL +Processor +The experiment is for linux/m);
  expect(stdout).toMatch(/^FAIL +Model +name: .*does not list scriptd. Check model.name/m);
  expect(stdout).toMatch(/^FAIL +Model +key: .*OTHER_API_KEY/m);
  expect(stdout).toMatch(/^FAIL +Model +unset: ABSENT_API_KEY is not set/m);
  expect(stdout).toMatch(/^FAIL +Model +window: .*Lower it to 32000/m);
  expect(stdout + stderr).not.toContain("key-0123456789");
});

test("an absent engine and an absent Redis are both reported, without the password", async () => {
  using folder = userFolder();
  folder.env.DOCKER_HOST = `unix://${folder.path}/docker.sock`;
  folder.env.SWETRIAL_REDIS_URL = "redis://:hidden-password@127.0.0.1:9";
  const { code, stdout } = await folder.run("doctor");
  expect(code).toBe(1);
  expect(stdout).toMatch(/^FAIL +Docker .*Start Docker or set DOCKER_HOST/m);
  expect(stdout).toMatch(/^FAIL +Redis +Cannot use Redis at 127.0.0.1:9/m);
  expect(stdout).toMatch(/^ok +Harness/m);
  expect(stdout).not.toContain("hidden-password");
});

test("an experiment that does not exist is refused", async () => {
  using folder = userFolder();
  expect(await folder.run("doctor", "x")).toMatchObject({ code: 2, stdout: "" });
});
