import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { init } from "../../src/api/init.ts";
import { readExperiment } from "../../src/experiment/experiment-file.ts";
import { resolveSettings } from "../../src/experiment/resolve.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { readLedger } from "../../src/ledger/ledger.ts";
import { named } from "../support/cli.ts";
import { inUserFolder, jsonl, rows } from "./support.ts";

const here = inUserFolder();
const FILE = "experiments/mine.yaml";

test("init writes an experiment that fits its schema, and whose commented values are the defaults", async () => {
  const { folder } = here;
  await folder.ok("init", "mine");
  const text = folder.read(FILE);
  const schemaFile = text.match(/\$schema=(\S+)/)[1];
  const schema = z.fromJSONSchema(JSON.parse(folder.read(`experiments/${schemaFile}`)));
  expect(schema.safeParse(parse(text)).error).toBeUndefined();
  expect(schema.safeParse({ ...parse(text), limits: { step_limt: 2 } }).success).toBe(false);

  const plan = resolveSettings(readExperiment(named("mine"), []), []);
  expect([plan.budget, plan.arms[0].config.limits.cost_per_task]).toEqual([100, 3]);
  const uncommented = text.replace(/^( *)# ([a-z_]+: (?!.*# example))/gm, "$1$2");
  expect(uncommented).toContain("\n  steps: 250");
  folder.write(FILE, uncommented);
  expect(resolveSettings(readExperiment(named("mine"), []), [])).toEqual(plan);

  for (const name of ["MINE", "../up"]) await expect(async () => init(name)).rejects.toThrow(Refusal);
  expect(folder.read(FILE)).toBe(uncommented);
});

test("register, freeze and amend say what they did, and print the head", async () => {
  const { folder } = here;
  const git = (...args) => spawnSync("git", args, { encoding: "utf8" }).stdout.trim();
  git("init");
  git("config", "user.name", "Test Author");
  git("-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "--allow-empty", "-m", "Start");
  const head = () => `Ledger head: ${readLedger(named("exp")).at(-1).hash}`;
  const study = { sample: { seed: 7, formal: 100 }, comparisons: [{ arm: "small", baseline: "full", margin: 0.03 }] };
  folder.write("tasks.jsonl", jsonl(rows(120)));
  here.edit(study);

  const registered = await folder.ok("register", "exp");
  expect(registered).toMatch(/17.7 points wide.*within 3.0 points of full: .*too few tasks.*This assumes/s);
  expect(registered).toContain(head());
  expect(readLedger(named("exp"))[0]).toMatchObject({ author: "Test Author", commit: git("rev-parse", "HEAD") });
  expect(JSON.parse(folder.read("preregistration/exp/sample.json"))).toMatchObject({
    formal: { length: 100 },
    tuning: [],
  });

  const document = folder.read("preregistration/exp/plan.md");
  rmSync("preregistration/exp/plan.md");
  expect(await folder.ok("register", "exp")).toContain("Already registered");
  expect(folder.read("preregistration/exp/plan.md")).toBe(document);

  expect(await folder.ok("freeze", "exp", "--without-controls")).toContain(head());
  expect(folder.read("preregistration/exp/plan.md")).toContain("The plan is frozen without controls.");

  here.edit({ ...study, limits: { budget: 20 } });
  const amended = await folder.ok("amend", "exp", "--reason", "Set a budget");
  expect(amended).toContain("amendment 1, before any formal trial:\n  budget: none -> 20");
  expect(amended).toContain(head());
});
