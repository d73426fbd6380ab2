import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { amend } from "../../src/api/amend.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { run } from "../../src/api/run.ts";
import { verify } from "../../src/api/verify.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { startModelServer } from "../../src/demo/model-server.ts";
import { playCommands } from "../../src/demo/model-server-script.ts";
import { demoFixes } from "../../src/demo/tasks.ts";
import { connectDocker } from "../../worker/docker/docker.ts";
import { refusalOf } from "../plan/support.ts";
import { userFolder } from "../support/cli.ts";
import { otherInstallation } from "../support/installation.ts";
import { dryRuns } from "./dry-runs.ts";

function unpack(fixture, env) {
  const folder = userFolder({}, env);
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "0.1.0", `${fixture}.tar.gz`), "-C", folder.path]);
  const journals = () =>
    readdirSync(folder.path, { recursive: true })
      .filter((path) => path.endsWith("journal.jsonl"))
      .sort()
      .map((path) => folder.read(path).trimEnd().split("\n").map(JSON.parse));
  const root = folder.path;
  const figures = async (split) => JSON.parse(await renderReport(await report("x", { root, split }), "json"));
  return Object.assign(folder, {
    journals,
    report: figures,
    problems: async () => (await verify("x", { root })).problems,
  });
}

test.concurrent("a finished experiment verifies, gives the same figures, shows, exports and has nothing to run", async () => {
  using x = unpack("finished");
  const released = JSON.parse(x.read("as-released.json"));
  const ledger = x.read("preregistration/x/ledger.jsonl");

  expect(await x.ok("verify", "x")).toContain("4 tuning, 16 formal, 8 controls");
  for (const split of ["formal", "tuning"]) {
    const { notices, ...figures } = released[split];
    const reported = await x.report(split);
    expect(reported).toMatchObject(figures);
    expect(reported.notices).toEqual(expect.arrayContaining(notices));
    expect((await run("x", { root: x.path, split })).results).toHaveLength(split === "formal" ? 13 : 4);
  }
  expect(await x.ok("show", "x", "demo__text-2", "--arm", "structured")).toMatch(/Verdict: resolved.*seq 1000 1600/is);
  expect(await x.ok("export", "x", "--format", "preds", "--arm", "handoff")).toBe(released.predictions);
  await x.ok("export", "x", "--format", "atif", "--arm", "full", "--out", "atif");
  expect(JSON.parse(x.read("atif/demo__text-2.json")).extra.resolved).toBe(true);
  expect(x.read("preregistration/x/ledger.jsonl")).toBe(ledger);
});

test.concurrent("new settings with defaults, a rename and a price leave a finished experiment nothing to pay for", async () => {
  using x = unpack("finished");
  using later = otherInstallation();
  x.main = later.main;
  later.edit("dist/src/formats/config.js", "instructions:", 'tone: z.string().default("plain"), $&');
  later.edit("dist/src/formats/config.js", "sys_admin:", "retries: z.int().default(0), $&");
  expect(await dryRuns(later, x)).toEqual({ formal: [], tuning: [] });
  expect(await x.ok("verify", "x")).not.toContain("Note");
  const figures = ({ arms }) => arms.map(({ name, config, resolved, missing }) => [name, config, resolved, missing]);
  const reported = JSON.parse(await x.ok("report", "x", "--format", "json"));
  expect(figures(reported)).toEqual(figures(JSON.parse(x.read("as-released.json")).formal));

  x.write("experiments/x.yaml", x.read("experiments/x.yaml").replace('"mask": {', '"hidden": {').replace("0.4", "0.5"));
  expect(await x.ok("amend", "x", "--reason", "A name and a price")).toContain('arms.mask.name: "mask" -> "hidden"');
  expect(await dryRuns(later, x)).toEqual({ formal: [], tuning: [] });
  later.edit("dist/worker/agents/builtin/tools.js", "Run a shell command.", "Run it.");
  expect((await dryRuns(later, x)).tuning).toHaveLength(4);
});

test.concurrent("a paused experiment goes on after the upgrade's amendment, and repays no call", async () => {
  const steps = [];
  await using server = await startModelServer((request) => {
    const reply = playCommands(request, [
      ...Array(4).fill("false"),
      "cat NOTES /tmp/note",
      demoFixes()["demo__text-2"].right,
    ]);
    if (request.tool_choice !== "none") steps.push(reply.text ?? "submit");
    return reply;
  });
  using x = unpack("paused", { OPENAI_API_KEY: "scripted", OPENAI_BASE_URL: server.url });
  // The demo's image is built from this machine's programs, so it is not the one that the fixture pinned.
  const [repo, tag] = JSON.parse(x.read("tasks.json"))[0].image.split(":");
  await connectDocker()
    .getImage(await ensureDemoImage())
    .tag({ repo, tag });
  expect(await x.problems()).toEqual([]);
  const before = x.journals();

  await expect(run("x", { root: x.path, split: "formal" })).rejects.toThrow(
    'swetrial amend x --reason "Upgrade swetrial"',
  );
  await amend("x", { root: x.path, reason: "Upgrade swetrial", repin: true });
  await x.ok("run", "x", "--split", "formal");

  expect(steps.sort()).toEqual(["scripted_step_5", "scripted_step_6", "submit"].flatMap((step) => Array(4).fill(step)));
  for (const [index, journal] of x.journals().entries()) {
    expect(journal.slice(0, before[index].length)).toEqual(before[index]);
    expect(journal.find(({ command }) => command === "cat NOTES /tmp/note").output).toBe("a note\nkept\n");
  }
  const { arms, notices } = await x.report("formal");
  expect(arms).toMatchObject(Array(4).fill({ standing: "registered", resolved: 1, missing: 0 }));
  expect(Object.keys(arms[0].code)).toEqual([expect.stringMatching(/^a2df7d85bacd1eff then \w{16}$/)]);
  expect(notices).toContain("The trials ran under 2 versions of the code: see Settings.");
  expect(await x.problems()).toEqual([]);
});

test.concurrent.each([
  ["preregistration/x/ledger.jsonl", /"version":1/, report],
  ["results/x/index.jsonl", /"version":1/, report],
  ["results/x/formal/full/*/config.json", /"version": 1/, verify],
  ["results/x/formal/full/*/demo__text-2/1/result.json", /"version": 1/, verify],
  ["results/x/formal/full/*/demo__text-2/1/result.json", /"version": 1/, report],
  ["results/x/formal/full/*/demo__text-2/1/journal.jsonl", /"version":1/, verify],
])("%s from a newer release is called that", async (pattern, version, command) => {
  using x = unpack("finished");
  const file = pattern.replace("*", JSON.parse(x.read("as-released.json")).formal.arms[0].config);
  x.write(
    file,
    x
      .read(file)
      .replace(version, '"version":99,"future":{}')
      .replace(/"kind":"register"|"type":"open"/, '$&,"more":1'),
  );
  const message = await refusalOf(() => command("x", { root: x.path }));
  expect(message).toMatch(/newer release/);
  expect(message).not.toMatch(/damaged|edited|Restore/);
});
