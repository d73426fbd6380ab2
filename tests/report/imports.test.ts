import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { amend } from "../../src/api/amend.ts";
import { importArm } from "../../src/api/import.ts";
import { report } from "../../src/api/report.ts";
import { verify } from "../../src/api/verify.ts";
import { userFolder } from "../support/cli.ts";
import { FORMAL, storedExperiment, TASKS } from "./stored-experiment.ts";

const LEDGER = "preregistration/study/ledger.jsonl";

/** A frozen experiment, and a way to import a table that resolves the tasks for which `resolved` holds. */
async function frozenStudy() {
  const study = await storedExperiment({ arms: { full: {} } });
  await study.begin();
  const table = (tasks, resolved = () => true) => {
    study.write("theirs.csv", ["instance_id,resolved", ...tasks.map((task) => `${task},${resolved(task)}`)].join("\n"));
  };
  const add = (options = {}, file = "theirs.csv") => importArm("study", file, { arm: "theirs", ...options });
  const rows = async () => (await study.report()).arms.filter(({ imported }) => imported);
  return Object.assign(study, { table, add, rows });
}

test("absent tasks are announced before anything is recorded, and a later file may add them but change none", async () => {
  using study = await frozenStudy();
  study.table(FORMAL.slice(0, 5));
  const before = study.read(LEDGER);
  await expect(study.add({ absent: "refuse" })).rejects.toThrow(
    /lacks 3 of the 8 formal tasks[\s\S]*--absent unresolved/,
  );
  const notes = [];
  await study.add({ onEvent: ({ text }) => notes.push([text, study.read(LEDGER)]) });
  expect(notes).toEqual([[expect.stringContaining("--absent unresolved"), before]]);
  const [{ config, ...partial }] = await study.rows();
  expect(partial).toMatchObject({ missing: 3, rate: null });

  study.table(FORMAL, (task) => task !== FORMAL[0]);
  await expect(study.add()).rejects.toThrow(`would change ${FORMAL[0]}`);
  study.table([FORMAL[5]]);
  await study.add();
  study.table(FORMAL);
  expect(await study.add()).toMatchObject({ given: 8, records: [{ trials: 2 }] });
  const after = study.read(LEDGER);
  await study.add();
  expect(study.read(LEDGER)).toBe(after);
  expect(await study.rows()).toMatchObject([
    { config, rate: 1, import_files: [{ trials: 5 }, { trials: 1 }, { trials: 2 }] },
  ]);
  expect((await verify("study")).problems).toEqual([]);
});

test("absent tasks may count as unresolved, on record and for good", async () => {
  using study = await frozenStudy();
  study.table(FORMAL.slice(0, 6));
  const said = await study.ok("import", "study", "theirs.csv", "--arm", "theirs", "--absent", "unresolved");
  expect(said).toContain("2 tasks absent from the run");
  expect(await study.rows()).toMatchObject([
    { rate: 6 / 8, import_files: [{ counted_unresolved: { absent: FORMAL.slice(6) } }] },
  ]);
  expect(await study.text("md")).toContain(`absent from the run (${FORMAL[6]}, ${FORMAL[7]})`);
  study.table(FORMAL);
  await expect(study.add()).rejects.toThrow("another name with --arm");
});

test("each run of an agent is a repeat of its arm, and one that comes after the start is a row of its own", async () => {
  using study = await frozenStudy();
  study.table(FORMAL);
  await study.add();
  study.table(FORMAL, (task) => FORMAL.indexOf(task) < 2);
  await expect(study.add()).rejects.toThrow("--repeat");
  await study.ok("import", "study", "theirs.csv", "--arm", "theirs", "--repeat", "2");
  expect(await study.rows()).toMatchObject([
    { name: "theirs", repeats: 1, rate: 1 },
    { standing: "post_hoc", repeats: 2, rate: 5 / 8, pass_at_k: { 2: 1 }, pass_all_k: { 2: 2 / 8 } },
  ]);
  expect((await verify("study")).problems).toEqual([]);
});

test("in tuning, a file that changes a verdict replaces the arm", async () => {
  using study = await frozenStudy();
  for (const resolved of [true, false, true]) {
    study.table(TASKS, () => resolved);
    await study.add({ split: "tuning" });
    expect((await study.report({ split: "tuning" })).arms[1]).toMatchObject({ rate: Number(resolved) });
  }
});

test("what a leaderboard does not list is unresolved, but only where its run had this dataset", async () => {
  using study = await frozenStudy();
  const results = { no_generation: [FORMAL[1]], no_logs: [FORMAL[2]], resolved: [FORMAL[0]] };
  study.write("results.json", results);
  await study.add({}, "results.json");
  study.write("results.json", { ...results, total_instances: 5 });
  await study.add({ arm: "smaller" }, "results.json");
  expect(await study.rows()).toMatchObject([
    { rate: 1 / 8, import_files: [{ counted_unresolved: { no_patch: [FORMAL[1]], no_logs: [FORMAL[2]] } }] },
    { rate: null, missing: 5 },
  ]);
});

test("an import of 0.1.0 keeps its configuration, and its file adds nothing when it is given again", async () => {
  using x = userFolder();
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "../releases/0.1.0/finished.tar.gz"), "-C", x.path]);
  const other = ({ arms }) => arms.find(({ name }) => name === "other");
  const { config, rate } = other(JSON.parse(x.read("as-released.json")).formal);
  await amend("x", { root: x.path, reason: "Upgrade", withoutControls: true });
  const ledger = x.read("preregistration/x/ledger.jsonl");
  expect(await importArm("x", "predictions.json", { root: x.path, arm: "other" })).toMatchObject({ records: [] });
  expect(x.read("preregistration/x/ledger.jsonl")).toBe(ledger);
  expect(other(await report("x", { root: x.path }))).toMatchObject({ config, rate });
});
