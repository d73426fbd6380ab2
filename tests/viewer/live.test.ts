import { once } from "node:events";
import { readdirSync } from "node:fs";
import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { CHROMIUM } from "../../rig/browser.ts";
import { until } from "../../rig/until.ts";
import { endingEvents, stepEvents, writtenRun } from "../../rig/written-run.ts";
import { show } from "../../src/api/show.ts";
import { view } from "../../src/api/view.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { trialPath } from "../../src/results/folders.ts";
import { storyText } from "../../src/viewer/trial/story-text.ts";
import { userFolder } from "../support/cli.ts";
import { experiment, RUN } from "../support/experiment.ts";
import { PATIENCE, sharedBrowser, viewing } from "./support.ts";

test("view answers only its own page, only reads, and goes on when the results cannot be read", async () => {
  using folder = userFolder();
  const run = await writtenRun(folder.path, 2, { arms: { full: {} } });
  const [trial] = run.pending();
  run.begin(trial);
  run.finish(trial.id, [...stepEvents(1, "ls", "sum.sh"), ...endingEvents(trial.id.task, { outcome: "resolved" })]);
  const files = () => readdirSync(folder.path, { recursive: true }).sort();
  const before = files();
  await using viewer = await viewing(folder, "x");
  const { hostname, port } = new URL(viewer.url);
  const status = async (path, headers = {}, method = "GET") => {
    const [response] = await once(request({ hostname, port, path, headers, method }).end(), "response");
    expect(response.resume().headers).not.toHaveProperty("access-control-allow-origin");
    return response.statusCode;
  };

  expect(hostname).toBe("127.0.0.1");
  expect(await status(`/trial?path=${trialPath(trial.id)}`)).toBe(200);
  expect(await status("/data", { host: "localhost:9000", origin: "http://localhost:9000" })).toBe(200);
  expect(await status("/", { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" })).toBe(200);
  for (const headers of [
    { host: `elsewhere.example:${port}` },
    { host: `127.0.0.1.elsewhere.example:${port}` },
    { origin: "http://elsewhere.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "same-site" },
    { "sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe" },
  ]) {
    expect([await status("/", headers), await status("/data", headers)], JSON.stringify(headers)).toEqual([403, 403]);
  }
  expect(await status("/data", {}, "POST")).toBe(405);
  for (const path of ["/../experiments/x.yaml", "/trial?path=../../experiments"]) expect(await status(path)).toBe(404);
  expect(await status(`/search?from=0&query=${"x".repeat(201)}`)).toBe(400);
  expect(files()).toEqual(before);

  const root = folder.path;
  await expect(view("x", { root, port: Number(port) })).rejects.toThrow("is in use");
  await expect(view("y", { root })).rejects.toThrow(Refusal);
  expect((await folder.run("view", "x", "--port", "http")).code).toBe(2);

  const journal = `results/x/${trialPath(trial.id)}/journal.jsonl`;
  folder.write(journal, folder.read(journal).replace("sum.sh", "sun.sh"));
  await using reopened = await view("x", { root, port: 0 });
  const notice = `Journals were edited or lost since they were indexed: ${trialPath(trial.id)}`;
  await until(async () => (await (await fetch(`${reopened.url}data`)).text()).includes(notice));

  folder.write("results/x/index.jsonl", "not JSON\n");
  const live = async () => (await fetch(`${viewer.url}live`)).json();
  expect(await until(async () => (await live()).problem)).toContain("index.jsonl");
});

describe.skipIf(!CHROMIUM)("a real run (skipped where no chromium is on PATH)", () => {
  const open = sharedBrowser();

  test("is followed step by step on the page and by show, and then opened in a shell", async () => {
    let allowed = 1;
    let calls = 0;
    await using study = await experiment({
      commands: ["echo first-$((1 + 1))", "seq 1 20000"],
      async meddle(_, reply) {
        const call = ++calls;
        await until(() => allowed >= call);
        return call === 1 ? { text: "no tool, only talk" } : reply;
      },
    });
    const task = study.rows[0].instance_id;
    await using viewer = await view("x", { root: study.path, port: 0 });
    const page = await open(viewer.url);
    const panel = page.getByRole("region", { name: "The run" });
    expect(await panel.textContent()).toMatch(/Not running.*0 of 1 finished/);

    const following = study.start("show", "x", task, "--follow");
    const running = study.start(...RUN);
    await expect.poll(() => panel.textContent(), PATIENCE).toMatch(/^Running.*1 worker.*Under way/);
    await panel.getByRole("link", { name: task }).click();
    await page.getByText("Malformed, so nothing was run: your reply called no tool.").waitFor();
    allowed = 2;
    await page.locator(".story").getByText("first-2").waitFor();
    await until(() => following.stdout.includes("first-2"));
    expect(following.stdout).not.toContain("Verdict");
    allowed = Infinity;
    await page.locator(".verdict.resolved").waitFor();
    expect(await page.locator(".story").textContent()).toContain("The model saw only part of action 2's output");

    expect([(await running.ended).code, (await following.ended).code]).toEqual([0, 0]);
    expect(following.stdout.match(/^Step \d|first-2|Verdict: \w+/gm).join()).toBe(
      "Step 1,Step 2,first-2,Step 3,Step 4,Step 5,Verdict: resolved",
    );
    await page.getByRole("link", { name: "Report" }).click();
    const spent = /\$[\d.]+ spent/.exec(await study.ok("status", "x"))[0];
    await expect.poll(() => panel.textContent(), PATIENCE).toMatch(/Not running.*1 of 1 finished/);
    expect(await panel.textContent()).toContain(spent);
    await page.getByLabel("Search commands and outputs").fill("FIRST-2");
    await page.getByText("Found in 1 of 1 trial.").waitFor();
    expect(page.errors).toEqual([]);

    const shell = async (arm, script) => {
      const started = study.start("shell", "x", task, "--arm", arm);
      started.child.stdin.end(script);
      return started.ended;
    };
    const patched = await shell(
      "full",
      "pwd; git diff --name-only; ls /sys/class/net; command -v shellkit-test; exit 7",
    );
    expect(patched).toMatchObject({ code: 7, stdout: "/testbed\nlib/slug.sh\nlo\n/testbed/bin/shellkit-test\n" });

    const model_patch = "--- a/lib/gone.sh\n+++ b/lib/gone.sh\n@@ -1 +1 @@\n-old\n+new\n";
    study.write("preds.json", [{ instance_id: task, model_name_or_path: "theirs", model_patch }]);
    await study.ok("import", "x", "preds.json", "--arm", "theirs");
    const [rejected] = await show("x", task, { root: study.path, arm: "theirs" });
    expect(storyText(rejected)).toMatch(/Why the patch was rejected\n.*gone\.sh/s);
    expect(await shell("theirs", "echo open")).toMatchObject({
      code: 0,
      stdout: "open\n",
      stderr: expect.stringContaining("does not apply"),
    });
    expect(await study.run("shell", "x", task)).toMatchObject({
      code: 2,
      stderr: "Choose an arm with --arm: full, theirs.\n",
    });
  });
});
