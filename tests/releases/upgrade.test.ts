import { mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freeze } from "../../src/api/freeze.ts";
import { report } from "../../src/api/report.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { PARTS } from "../../src/formats/fingerprint.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { recordControls } from "../../src/ledger/run-entries.ts";
import { storeSplit } from "../plan/trials.ts";
import { experiment } from "../support/experiment.ts";
import { otherInstallation } from "../support/installation.ts";
import { dryRuns } from "./dry-runs.ts";

const BUILTIN = "dist/worker/agents/builtin";

test("an upgrade costs just what it changes of a trial's behaviour", async () => {
  await using x = await experiment({
    arms: { full: { tools: { editor: true } }, mask: { context: { strategy: "mask", limit: 16000 } } },
  });
  const stored = new Experiment(x.path, "x");
  recordControls(stored, { plan: (await planToRun(stored, "controls")).plan, origin: "round 1", exclusions: [] });
  await storeSplit("tuning", undefined, stored);
  await freeze("x", { root: x.path });
  using upgrade = otherInstallation();
  x.main = upgrade.main;

  const changes = [
    [`${BUILTIN}/tools.js`, "Run a shell command.", "Run it.", "builtin_agent", ["full", "mask"]],
    ["worker/prompts/system.md", "You are", "You were", "builtin_agent", ["full", "mask"]],
    [`${BUILTIN}/strategies/mask.js`, "old output hidden", "gone", "mask", ["mask"]],
    ["worker/docker/first-process.sh", /$/, "true\n", "sandbox", ["full", "mask"]],
    ["dist/src/formats/installation.js", '"5.0.2"', '"5.1.0"', "harness", ["grade full", "grade mask"]],
  ];
  for (const [file, before, after, part, toRun] of changes) {
    const undo = upgrade.edit(file, before, after);
    expect(await dryRuns(upgrade, x)).toEqual({
      tuning: toRun,
      formal: expect.stringContaining(`fingerprint.${part}:`),
    });
    undo();
  }

  // None of these changes what this plan's trials run.
  upgrade.edit("package.json", /"version": "[^"]+"/, '"version": "9.0.0"');
  upgrade.edit(`${BUILTIN}/loop.js`, /^/, "// A comment.\n\n/* And another. */\n");
  upgrade.edit("worker/sandbox/shell.sh", /^/, "# A comment.\n");
  upgrade.edit("worker/tools/editor.sh", /$/, "true\n");
  upgrade.edit("worker/grader/bridge.py", '"""Calls', '# A comment.\n"""Uses');
  upgrade.edit(`${BUILTIN}/strategies/structured.js`, /$/, "export const unused = 1;\n");
  upgrade.edit("dist/worker/model/messages.js", /$/, "export const unused = 1;\n");
  upgrade.edit("dist/src/experiment/defaults.js", "...VERSION_1_DEFAULTS,", "...VERSION_1_DEFAULTS, repeats: 3,");
  upgrade.edit(
    "dist/src/formats/task.js",
    "repo: z.string(),",
    'repo: z.string(), language: z.string().default("Python"),',
  );
  expect((await dryRuns(upgrade, x)).tuning).toEqual([]);
  expect(await x.ok("run", "x", "--split", "formal")).toContain("Done: 2 formal trials");
  const { notices, provenance } = await report("x", { root: x.path });
  expect(provenance.amendments).toEqual([]);
  expect(notices.join()).not.toMatch(/code/);
  await x.ok("verify", "x");

  const undoTokenizer = withTokenizer(upgrade.path, "99.0.0");
  expect((await dryRuns(upgrade, x)).tuning).toEqual(["mask"]);
  undoTokenizer();

  upgrade.edit("dist/src/formats/installation.js", '"5.0.2"', '"5.1.0"');
  const { stderr } = await x.run("amend", "x", "--reason", "A new harness");
  expect(stderr).toMatch(/harness or grading changed after the controls.*swetrial controls x/);
});

test("every path that the fingerprint names leads to a file, so that none was renamed out of it", () => {
  const files = ["worker", "src/formats"].flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true }).map((name) => join(folder, name)),
  );
  const starts = Object.values(PARTS).flat();
  expect(starts.filter((start) => !files.some((file) => file.startsWith(start)))).toEqual([]);
});

/** Gives the installation packages of its own, in which the tokenizer has another version. */
function withTokenizer(installation, version) {
  const packages = join(installation, "node_modules");
  const shared = realpathSync(packages);
  rmSync(packages);
  mkdirSync(join(packages, "gpt-tokenizer"), { recursive: true });
  for (const name of readdirSync(shared))
    if (name !== "gpt-tokenizer") symlinkSync(join(shared, name), join(packages, name));
  const manifest = JSON.parse(readFileSync(join(shared, "gpt-tokenizer/package.json"), "utf8"));
  const write = (changes) =>
    writeFileSync(join(packages, "gpt-tokenizer/package.json"), JSON.stringify({ ...manifest, ...changes }));
  write({ version });
  return () => write({});
}
