import { cpSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { amend } from "../../src/api/amend.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { status } from "../../src/api/status.ts";
import { configHash, suppliedConfigFile } from "../../src/formats/config-file.ts";
import { appendEntry, readLedger, writeCopies } from "../../src/ledger/ledger.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { recordControls } from "../../src/ledger/run-entries.ts";
import { configPath, trialFile } from "../../src/results/folders.ts";
import { plannedTrials } from "../../src/results/planned-trials.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { checkRecord } from "../../src/verify/verify.ts";
import { takeSnapshot } from "../../src/viewer/live/snapshot.ts";
import { named } from "../support/cli.ts";
import { EXPERIMENT, exp, inUserFolder, jsonl, refusalOf, rows, sharedSetUp } from "./support.ts";
import { storeSplit, storeTrial } from "./trials.ts";

const here = inUserFolder();
const [LEDGER, INDEX] = ["preregistration/exp/ledger.jsonl", "results/exp/index.jsonl"];
const SMALL = { sample: { seed: 7, formal: 2, tuning: 1 } };

async function tuneAndFreeze(changes = {}) {
  here.edit({ ...SMALL, ...changes });
  await exp.register();
  const tuning = await storeSplit("tuning");
  await exp.freeze();
  return tuning;
}

const frozenPlan = sharedSetUp(tuneAndFreeze);
const finishedRun = sharedSetUp(async () => {
  const tuning = await frozenPlan();
  const formal = await storeSplit("formal");
  return { tuning, formal, first: (...file) => trialFile(named("exp"), formal[0].id, ...file) };
});

const replace = (file, from, to) => here.folder.write(file, here.folder.read(file).replace(from, to));
const dropLast = (file, lines = 1) => replace(file, new RegExp(`(.*\\n){${lines}}$`), "");
const problems = async () => (await checkRecord(named("exp"))).problems;

test("a finished run verifies, after a checkout with CRLF too, with no experiment file or dataset", async () => {
  await finishedRun();
  expect(await checkRecord(named("exp"))).toMatchObject({ problems: [], notes: [], results: { size: 6 } });
  for (const entry of readdirSync(".", { recursive: true, withFileTypes: true })) {
    if (entry.isFile()) replace(join(entry.parentPath, entry.name), /\r?\n/g, "\r\n");
  }
  expect(await checkRecord(named("exp"))).toMatchObject({ problems: [], notes: [] });
  rmSync("experiments", { recursive: true });
  here.folder.write("tasks.jsonl", "version https://git-lfs.github.com/spec/v1\n");
  const stdout = await here.folder.ok("verify", "exp");
  expect(stdout).toMatch(/2 tuning, 4 formal.*tasks.jsonl cannot be read/s);
  expect(stdout).toContain(`Ledger head: ${readLedger(named("exp")).at(-1).hash}`);
});

test("a configuration is checked though none of its trials has finished", async () => {
  const { tuning } = await finishedRun();
  for (const { id } of tuning) rmSync(trialFile(named("exp"), id), { recursive: true });
  expect(await problems()).toEqual([]);
  const file = configPath(named("exp"), tuning[0].id);
  replace(file, "scripted", "another");
  expect(await problems()).toEqual([`${file} was edited: its hash is another`]);
});

test("a flipped verdict fails the command, which names the file", async () => {
  const { first } = await finishedRun();
  replace(first("result.json"), '"resolved": true', '"resolved": false');
  const { code, stdout, stderr } = await here.folder.run("verify", "exp");
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toContain(`${first("result.json")} was edited`);
});

describe("a file that was changed afterwards", () => {
  test.each([
    ["journal.jsonl", (file) => replace(file, "Done", "Gone"), "was edited"],
    ["patch.diff", (file) => replace(file, "new", "now"), "was edited"],
    ["grading/report.json", (file) => rmSync(file), "is missing"],
    ["grading/extra.txt", (file) => here.folder.write(file, "x"), "was added"],
    ["result.json", (file) => rmSync(dirname(file), { recursive: true }), "is missing"],
  ])("%s", async (file, damage, problem) => {
    const { first } = await finishedRun();
    damage(first(file));
    expect(await problems()).toEqual([expect.stringContaining(`${first(file)} ${problem}`)]);
  });

  test("an added trial, configuration, plan.md, sample.json and dataset are each named", async () => {
    const { first, formal } = await finishedRun();
    const [added, config] = [join(first(), "../2"), configPath(named("exp"), formal[0].id)];
    cpSync(first(), added, { recursive: true });
    replace(config, '"steps": 250', '"steps": 251');
    replace("preregistration/exp/plan.md", "| 250 |", "| 251 |");
    replace("preregistration/exp/sample.json", '"seed": 7', '"seed": 8');
    here.folder.write("tasks.jsonl", jsonl(rows(31)));
    const places = (await problems()).map((problem) => problem.split(" ")[0]);
    expect(places).toEqual([
      "preregistration/exp/plan.md",
      "preregistration/exp/sample.json",
      "tasks.jsonl",
      added,
      config,
    ]);
  });

  test.each(["../1 copy", "../01", "../../../../../old/1"])("a trial added as %s is named", async (place) => {
    const { first } = await finishedRun();
    cpSync(first(), first(place), { recursive: true });
    expect(await problems()).toEqual([expect.stringContaining(`${first(place)} is not in the index`)]);
  });

  test("an edited experiment file is only noted", async () => {
    await finishedRun();
    here.edit({ ...SMALL, repeats: 2 });
    const notes = ["experiments/exp.yaml is not the frozen plan: repeats."];
    expect(await checkRecord(named("exp"))).toMatchObject({ problems: [], notes });
  });

  test("a deleted tuning trial is only noted", async () => {
    const { tuning } = await finishedRun();
    rmSync(trialFile(named("exp"), tuning[0].id), { recursive: true });
    expect(await checkRecord(named("exp"))).toMatchObject({
      problems: [],
      notes: [expect.stringContaining(tuning[0].id.task)],
    });
  });
});

describe("a chain that was cut short", () => {
  test("the index, with the trial's folder", async () => {
    const { formal } = await finishedRun();
    rmSync(trialFile(named("exp"), formal.at(-1).id), { recursive: true });
    dropLast(INDEX);
    expect(await refusalOf(problems)).toContain(`${INDEX}:6 is missing`);
  });

  test("the ledger, with plan.md, so that an amendment would not be post hoc", async () => {
    await finishedRun();
    rmSync("preregistration/exp/plan.md");
    dropLast(LEDGER, 2);
    writeCopies(named("exp"), readLedger(named("exp")));
    here.edit({ ...SMALL, repeats: 2 });
    expect(await refusalOf(problems)).toContain(`${LEDGER} lacks the entry that ${INDEX}:3 ran under`);
    expect(await refusalOf(() => amend("exp", { reason: "Early" }))).toContain("lacks the entry");
  });

  test("the whole ledger, to register again over old results", async () => {
    await finishedRun();
    rmSync("preregistration", { recursive: true });
    expect(await refusalOf(exp.register)).toContain("results/exp holds results, but their ledger is gone");
  });
});

describe("a record whose hashes are all in order", () => {
  test.each([
    [{ result: { resolved: false } }, "result.json has a value of resolved that its journal does not give"],
    [{ result: { cost: 0 } }, "has a value of cost"],
    [{ result: { repo: "other" } }, "another repository"],
    [{ verdict: { outcome: "unresolved" } }, "grading/report.json is missing, or does not give the trial's verdict"],
    [{ call: { cost: 0 } }, "a call whose cost does not follow from its usage"],
    [{ open: { trial: "tuning/full/x/y/1" } }, "journal.jsonl is another trial's"],
    [{ claim: { code: "patched" } }, "ran under the code patched"],
    [{ start: { image: "sha256:moved" } }, "sha256:moved, which the ledger does not pin"],
  ])("but for %j", async (lie, problem) => {
    await frozenPlan();
    await storeSplit("formal", (_id, position) => (position === 0 ? { lie } : {}));
    expect(await problems()).toEqual([expect.stringContaining(problem)]);
  });

  test.each([
    ["a repeat too many", ({ formal }) => ({ ...formal[0], id: { ...formal[0].id, repeat: 2 } }), "is in no plan"],
    [
      "a formal task as tuning",
      ({ formal, tuning }) => ({ ...tuning[0], id: { ...tuning[0].id, task: formal[0].id.task } }),
      "never in the tuning split",
    ],
    [
      "another configuration",
      ({ formal: [{ id, configFile }] }) => {
        const other = { ...configFile, config: { ...configFile.config, instructions: "Cheat" } };
        return { id: { ...id, config: configHash(other) }, configFile: other };
      },
      "is in no plan",
    ],
    [
      "a second go at a trial",
      ({ formal, first }) => {
        rmSync(first(), { recursive: true });
        return formal[0];
      },
      `${INDEX}:7 finishes`,
    ],
  ])("with %s", async (_name, forge, problem) => {
    const run = await finishedRun();
    storeTrial(new ResultStore(named("exp")), await planToRun(named("exp"), "formal"), forge(run));
    expect(await problems()).toEqual([expect.stringContaining(problem)]);
  });

  test("with a rerun of a trial that did not overflow", async () => {
    const arms = { small: { ...EXPERIMENT.arms.small, on_overflow: { limit: 24000 } } };
    await tuneAndFreeze({ arms });
    const formal = await storeSplit("formal", (_id, position) => (position ? {} : { reason: "context_overflow" }));
    expect([formal.length, await problems()]).toEqual([3, []]);
    const [, rerun, other] = formal;
    const forged = { ...rerun, id: { ...rerun.id, task: other.id.task } };
    storeTrial(new ResultStore(named("exp")), await planToRun(named("exp"), "formal"), forged);
    expect(await problems()).toEqual([expect.stringContaining("reruns a trial that did not overflow")]);
  });

  test.each([
    [
      "amend",
      (plan) => ({ sample: { ...plan.sample, formal: plan.sample.formal.slice(1) } }),
      "its seed does not give",
    ],
    ["pin", () => ({ repeats: 2 }), "changes repeats"],
    ["pin", () => ({ pins: { images: {}, windows: {} } }), "changes pins.images.image"],
    ["controls", (plan) => ({ exclusions: [{ task: plan.sample.formal[0], reason: "Hard" }] }), "changes exclusions"],
    ["freeze", () => ({}), "out of its turn"],
  ])("with a %s entry that breaks the rules (%#)", async (kind, change, problem) => {
    await finishedRun();
    const ledger = readLedger(named("exp"));
    const draw = kind === "amend" ? ledger[0].draw : undefined;
    appendEntry(named("exp"), ledger, { kind, reason: "Forged", draw, plan: { ...exp.plan(), ...change(exp.plan()) } });
    expect(await problems()).toEqual([expect.stringMatching(`${LEDGER}:${ledger.length + 1} .*${problem}`)]);
  });
});

describe("exclusions", () => {
  /** The first task's gold patch resolves at its last try, the second's never, and the third's no-op always. */
  async function controlsThatExclude(...positions) {
    here.edit(SMALL);
    await exp.register();
    const admitted = await planToRun(named("exp"), "controls");
    const [store, tasks] = [new ResultStore(named("exp")), [...admitted.tasks.keys()]];
    const tries = { gold: [[0, 0, 1], [0, 0, 0], [1]], noop: [[0], [0], [1, 1, 1]] };
    for (const [arm, byTask] of Object.entries(tries)) {
      const configFile = suppliedConfigFile(admitted.plan, arm, "round 1");
      for (const [position, task] of tasks.entries()) {
        for (const [index, resolved] of byTask[position].entries()) {
          const id = { split: "controls", arm, config: configHash(configFile), task, repeat: index + 1 };
          storeTrial(store, admitted, { id, configFile }, { resolved: resolved === 1 });
        }
      }
    }
    const exclusions = positions.map((position) => ({ task: tasks[position], reason: "Failed." }));
    recordControls(named("exp"), { plan: admitted.plan, origin: "round 1", exclusions });
    return tasks;
  }

  test("verify where the control trials give them, and are noted as unchecked where those are gone", async () => {
    await controlsThatExclude(1, 2);
    expect(await checkRecord(named("exp"))).toMatchObject({ problems: [], notes: [] });
    rmSync("results", { recursive: true });
    expect(await checkRecord(named("exp"))).toMatchObject({
      problems: [],
      notes: [expect.stringContaining("cannot be checked")],
    });
  });

  test.each([
    [[0, 1, 2], 0],
    [[2], 1],
    [[1], 2],
  ])("of the tasks %j do not", async (excluded, wrong) => {
    const tasks = await controlsThatExclude(...excluded);
    expect(await problems()).toEqual([`${LEDGER}:2 does not agree with the control trials of ${tasks[wrong]}`]);
  });

  test("cannot ride along with a round in which the task passed", async () => {
    const [task] = await controlsThatExclude(1, 2);
    const { controls, plan } = readLedger(named("exp")).at(-1);
    const exclusions = [...plan.exclusions, { task, reason: "Hard" }];
    appendEntry(named("exp"), readLedger(named("exp")), {
      kind: "controls",
      reason: "Forged",
      controls,
      plan: { ...plan, exclusions },
    });
    expect(await problems()).toEqual([expect.stringContaining(`${LEDGER}:3 changes exclusions.${task}`)]);
  });
});

test("amendments keep the trials that they do not affect, and old results verify against their own plan", async () => {
  await finishedRun();
  const runAfter = async (changes) => {
    here.edit({ ...SMALL, ...changes });
    await exp.amend();
    return (await storeSplit("formal")).map(({ id }) => id.arm);
  };
  expect(await runAfter({ limits: { budget: 50 } })).toEqual([]);
  expect(await runAfter({ arms: { ...EXPERIMENT.arms, added: {} } })).toEqual(["added", "added"]);
  expect(await runAfter({ arms: { ...EXPERIMENT.arms, full: { limits: { steps: 9 } } } })).toEqual(["full", "full"]);
  expect(await checkRecord(named("exp"))).toMatchObject({ problems: [], notes: [], results: { size: 10 } });

  here.edit({ ...SMALL, repeats: 2 });
  await exp.amend();
  expect((await checkRecord(named("exp"))).notes).toEqual([
    "The formal run is unfinished. Trials with no result yet: 4.",
  ]);
});

test("a raised price counts as spent, call by call where it has tiers, and a lowered one frees nothing", async () => {
  await finishedRun();
  const spentAt = async (prices) => {
    here.edit({ ...SMALL, model: { ...EXPERIMENT.model, prices } });
    const store = new ResultStore(named("exp"));
    store.correctPrices((await planToRun(named("exp"), "tuning")).plan);
    return store.spend().confirmed;
  };
  // Each of the six trials made one call, with 1,000 tokens in and 10 out.
  expect(await spentAt({ input: 3, output: 2 })).toBeCloseTo(6 * 0.00302, 9);
  expect(await spentAt({ input: 1, output: 2, tiers: [{ above: 999, input: 5, output: 9 }] })).toBeCloseTo(
    6 * 0.00509,
    9,
  );
  expect(await spentAt({ input: 0.5, output: 2 })).toBeCloseTo(6 * 0.00102, 9);
});

test("before the freeze, status, view and report all count spend by the file's prices and budget", async () => {
  here.edit(SMALL);
  await exp.register();
  await storeSplit("tuning");
  here.edit({ ...SMALL, model: { name: "scripted", prices: { input: 1000, output: 2000 } }, limits: { budget: 50 } });
  const made = await report("exp", { root: "." });
  const spend = { confirmed: expect.closeTo(2 * 1.02, 9) };
  expect(await status("exp", { root: "." })).toMatchObject({ spend, budget: 50 });
  expect(await takeSnapshot(named("exp"), async () => made)).toMatchObject({ finishedSpend: spend, budget: 50 });
  expect(await renderReport(made, "table")).toMatch(
    /\$2\.04 confirmed at the corrected prices \(\$0\.002\d* as recorded/,
  );
});

test("a damaged journal under an earlier price stops no other trial", async () => {
  here.edit(SMALL);
  await exp.register();
  const store = new ResultStore(named("exp"));
  const trialsNow = async () => plannedTrials(store, (await planToRun(named("exp"), "tuning")).plan, "tuning");
  const [{ id, configFile }] = await trialsNow();
  store.saveConfigFile(id, configFile);
  here.folder.write(trialFile(named("exp"), id, "journal.jsonl"), "damaged\n");
  here.edit({ ...SMALL, model: { ...EXPERIMENT.model, prices: { input: 3, output: 2 } } });
  expect(await trialsNow()).toMatchObject([{ id }, {}]);
});
