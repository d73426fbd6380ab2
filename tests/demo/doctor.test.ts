import { expect, test } from "vitest";
import { startModelServer } from "../../src/demo/model-server.ts";
import { connectDocker, enginePlatform } from "../../worker/docker/docker.ts";
import { caseText } from "../model/support.ts";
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
const CALL = { tool_calls: [{ name: "bash", arguments: { command: "echo ok" } }] };
const ANSWERS = {
  scriptd: { status: 404, body: { error: { message: "No such model." } } },
  "scripted-text": { text: caseText("tool-call-as-text.txt") },
};
const serve = () => startModelServer(({ model }) => ANSWERS[model] ?? CALL, { key: KEY, window: 32_000 });

test("a sound machine passes, before the experiment is registered and with one paid call for each model", async () => {
  await using server = await serve();
  // The list of models has no deployment's name, so the call decides.
  const arms = { full: {}, same: {}, unlisted: { model: { name: "gpt-5.6-sol", prices: { input: 1, output: 2 } } } };
  using folder = userFolder(experiment({ arms }), { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: server.url });
  const { code, stdout } = await folder.run("doctor", "x");
  for (const subject of ["Docker", "Processor", "Redis", "Harness"])
    expect(stdout).toMatch(new RegExp(`^ok +${subject}`, "m"));
  expect(stdout).toMatch(/^ok +Model +full: scripted made a tool call .* with a window of 32000 tokens/m);
  expect(stdout).toMatch(/^ok +Model +unlisted: .* for \$0\.000/m);
  expect(stdout).toMatch(/^warn +Prices .*The plan has \{ input: 1, .* lists \{ input: .*tiers/m);
  // The disk is whatever this machine has.
  expect(code).toBe(/^ok +Disk .*GB free/m.test(stdout) ? 0 : 1);
  expect(server.totals.requests).toBe(2);
});

test("each arm's fault is named with its fix, and no key is shown", async () => {
  await using server = await serve();
  const arms = {
    name: { model: { name: "scriptd" } },
    parser: { model: { name: "scripted-text" } },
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
  expect(stdout).toMatch(/^FAIL +Model +name: .*Check model.name.*does not list scriptd; it has scripted/m);
  expect(stdout).toMatch(/^FAIL +Model +parser: .*left the call as text/m);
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
