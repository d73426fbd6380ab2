import { readdirSync, rmSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Refusal } from "../../src/formats/errors.ts";
import { amendments, laterPlans, registeredPlan } from "../../src/ledger/history.ts";
import { appendEntry, readLedger } from "../../src/ledger/ledger.ts";
import { recordFreeze } from "../../src/ledger/plan-changes.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { recordImport, recordPins, recordStart, recordStop } from "../../src/ledger/run-entries.ts";
import { experimentSource } from "../../src/report/sources/experiment.ts";
import { checkRecord } from "../../src/verify/verify.ts";
import { named } from "../support/cli.ts";
import { EXPERIMENT, exp, inUserFolder, jsonl, refusalOf, row, rows, sharedSetUp } from "./support.ts";

const here = inUserFolder();
const LEDGER = "preregistration/exp/ledger.jsonl";
const kinds = () => readLedger(named("exp")).map(({ kind }) => kind);
const refused = (split) => refusalOf(() => planToRun(named("exp"), split));
const sample = (changes) => ({ sample: { ...EXPERIMENT.sample, ...changes } });

const frozenPlan = sharedSetUp(() => exp.register().then(() => exp.freeze()));

describe("before the freeze", () => {
  test("nothing runs unregistered, and nothing formal unfrozen", async () => {
    expect(await refused("tuning")).toContain("swetrial register exp");
    await exp.register();
    expect(await refused("formal")).toContain("swetrial freeze exp");
  });

  test("tuning follows the file, and writes nothing", async () => {
    await exp.register();
    here.edit({ limits: { steps: 9, budget: 5 } });
    const { plan, tasks } = await planToRun(named("exp"), "tuning");
    expect([plan.arms[0].config.limits.steps, plan.budget, tasks.size]).toEqual([9, 5, 9]);
    expect(kinds()).toEqual(["register"]);
  });

  test("another sample or dataset needs an amendment, and the same tasks at another address do not", async () => {
    await exp.register();
    here.edit(sample({ seed: 8 }));
    expect(await refused("tuning")).toMatch(/sample.seed: 7 -> 8\n.*swetrial amend exp/s);
    expect(await refusalOf(exp.freeze)).toContain("not as registered");
    expect(await refusalOf(exp.register)).toContain("not as registered");
    here.folder.write("moved.json", rows(30).toReversed());
    here.edit({ dataset: { source: "moved.json" } });
    await planToRun(named("exp"), "tuning");
    here.folder.write("moved.json", [row(1, { patch: "other" }), ...rows(30).slice(1)]);
    expect(await refused("controls")).toContain("dataset.records");
  });

  test("no task's text enters preregistration/", async () => {
    await exp.register();
    for (const file of readdirSync("preregistration/exp")) {
      expect(here.folder.read(`preregistration/exp/${file}`)).not.toMatch(/Secret|test_new/);
    }
  });
});

describe("controls", () => {
  test("a freeze needs controls of this sample, dataset, grading and images", async () => {
    const freeze = () => refusalOf(() => exp.freeze(false));
    await exp.register();
    expect(await freeze()).toMatch(/no controls have been run.*--without-controls/s);
    recordPins(named("exp"), { images: { image: "sha256:1" }, windows: {} });
    await exp.controls();
    here.edit({ grading: { network: false } });
    expect(await freeze()).toContain("grading changed");
    here.edit(sample({ formal: 9 }));
    await exp.amend();
    expect(await freeze()).toContain("the sample changed");
    await exp.controls();
    const { changes } = amendments(await exp.amend({ repin: true })).at(-1);
    expect(changes).toEqual([{ field: "pins.images", before: ["image"], after: [] }]);
    expect(exp.plan().pins.images).toEqual({});
    expect(await freeze()).toContain("repinned");
    await exp.controls();
    expect((await exp.freeze(false)).at(-1).without_controls).toBeUndefined();
  });

  test("the latest round's failures are excluded, beside the file's own", async () => {
    await exp.register();
    const [first, second, third] = exp.plan().sample.formal;
    await exp.controls(first);
    await exp.controls(second);
    here.edit({ exclusions: [{ task: third, reason: "Flaky" }] });
    await exp.freeze(false);
    expect(exp.plan().exclusions.map(({ task }) => task)).toEqual([second, third]);
  });

  test("once frozen, a failed control excludes nothing until an amendment says so", async () => {
    await frozenPlan();
    recordStart(named("exp"));
    const [task] = exp.plan().sample.formal;
    await exp.controls(task);
    expect(exp.plan().exclusions).toEqual([]);
    expect(await refused("formal")).toContain(`exclusions.${task}`);
    expect(amendments(await exp.amend())).toMatchObject([{ class: "post_hoc" }]);
    expect(registeredPlan(readLedger(named("exp"))).exclusions).toEqual([]);
  });

  test("an amendment that outgrows the controls needs new ones, or a recorded waiver", async () => {
    await exp.register();
    await exp.controls();
    await exp.freeze(false);
    here.edit(sample({ formal: 9 }));
    await exp.amend();
    expect(await refused("formal")).toContain("swetrial controls exp");
    await exp.amend({ withoutControls: true });
    expect((await planToRun(named("exp"), "formal")).plan.sample.formal).toHaveLength(9);
  });

  test("a plan with every formal task excluded is not frozen", async () => {
    await exp.register();
    await exp.controls(...exp.plan().sample.formal);
    expect(await refusalOf(exp.freeze)).toContain("Every formal task is excluded");
  });
});

describe("once frozen", () => {
  test.each([
    [{ limits: { steps: 9 } }, "arms.full.limits.steps: 250 -> 9"],
    [{ model: { ...EXPERIMENT.model, prices: { input: 1, output: 3 } } }, "arms.small.model.prices.output: 2 -> 3"],
    [{ arms: { full: {} } }, /arms.small: \{.*\} -> none/],
    [{ comparisons: [{ arm: "small", baseline: "full", margin: 0.2 }] }, "small against full: none -> {margin: 0.2}"],
    [{ comparisons: [{ arm: "small", baseline: "full" }] }, "small against full: none -> {}"],
    [{ grading: { sys_admin: true } }, "grading.sys_admin: false -> true"],
    [{ limits: { budget: 5 } }, "budget: none -> 5"],
    [{ repeats: 2 }, "repeats: 1 -> 2"],
    [sample({ formal: 7 }), "sample.formal: adds"],
  ])("the edit %j is refused, and shown", async (edit, shown) => {
    await frozenPlan();
    here.edit(edit);
    expect(await refused("formal")).toMatch(shown);
    expect(await refusalOf(exp.freeze)).toContain("swetrial amend exp --reason");
    await exp.amend();
    await planToRun(named("exp"), "formal");
  });

  test("order, a default written out, and the sample as lists are no drift", async () => {
    await frozenPlan();
    const { full, small } = EXPERIMENT.arms;
    const { formal, tuning } = exp.plan().sample;
    here.edit({ arms: { small, full }, limits: { steps: 250 }, ...sample({ formal: formal.toReversed(), tuning }) });
    await planToRun(named("exp"), "formal");
    expect(await refusalOf(exp.amend)).toContain("nothing to amend");
  });

  test("another release of the code is drift", async () => {
    const ledger = await exp.register();
    const plan = { ...exp.plan(), fingerprint: { ...exp.plan().fingerprint, code: "older", parts: undefined } };
    appendEntry(named("exp"), ledger, { kind: "freeze", reason: "By an older release", plan, without_controls: true });
    expect(await refused("formal")).toContain('fingerprint.code: "older" ->');
  });

  test("a ledger cannot give an arm a network that the file denies", async () => {
    here.edit({ grading: { network: false } });
    const ledger = await exp.register();
    const plan = exp.plan();
    plan.arms[0].config.grading.network = true;
    appendEntry(named("exp"), ledger, { kind: "freeze", reason: "By someone else", plan, without_controls: true });
    expect(await refused("formal")).toMatch(/arms.full.grading: .*network: true/);
  });

  test("tuning stays free, but under the ledger's budget", async () => {
    here.edit({ limits: { budget: 5 } });
    await exp.register();
    await exp.freeze();
    here.edit({ limits: { budget: 500, steps: 9 } });
    expect((await planToRun(named("exp"), "tuning")).plan.budget).toBe(5);
    here.edit({ model: { name: "unpriced" } });
    expect(await refused("tuning")).toContain("has no model.prices");
  });
});

test("an amendment is classed by its place, and the registered plan is the one that the run started under", async () => {
  const amendSteps = (steps) => {
    here.edit({ limits: { steps } });
    return exp.amend();
  };
  const stepsOf = (plan) => plan.arms[0].config.limits.steps;
  await exp.register();
  await amendSteps(1);
  await exp.freeze();
  await amendSteps(2);
  recordStart(named("exp"));
  await amendSteps(3);
  recordStart(named("exp"));
  const ledger = await amendSteps(4);
  expect(amendments(ledger).map((one) => one.class)).toEqual([
    "before_freeze",
    "before_formal",
    "post_hoc",
    "post_hoc",
  ]);
  expect(amendments(ledger)[1].changes[0]).toEqual({ field: "arms.full.limits.steps", before: 1, after: 2 });
  expect([registeredPlan(ledger), ...laterPlans(ledger)].map(stepsOf)).toEqual([2, 3, 4]);
  expect(here.folder.read("preregistration/exp/plan.md")).toMatch(/\| Steps \| 2 \|.*Amendment 3: post hoc/s);
  expect(await refusalOf(() => exp.amend({ reason: " ", repin: true }))).toContain("--reason");
});

test("a run records only what is new, and never moves a pin", async () => {
  await frozenPlan();
  for (const digest of ["sha256:1", "sha256:2"]) {
    recordStart(named("exp"));
    recordPins(named("exp"), { images: { image: digest }, windows: { "openai/m": null } });
    recordStop(named("exp"), { entries: 1, head: "head" });
  }
  expect(kinds()).toEqual(["register", "freeze", "start", "pin", "stop"]);
  expect((await planToRun(named("exp"), "formal")).plan.pins.images).toEqual({ image: "sha256:1" });
});

test("an imported arm can be compared, but not replaced or named like another", async () => {
  const imported = { name: "other", split: "formal", kind: "outcomes", sha256: "1" };
  await exp.register();
  recordImport(named("exp"), imported);
  recordImport(named("exp"), imported);
  expect(kinds()).toEqual(["register", "import"]);
  for (const changes of [{ sha256: "2" }, { name: "FULL" }, { name: "Other" }, { name: "../x" }]) {
    expect(await refusalOf(() => recordImport(named("exp"), { ...imported, ...changes }))).toMatch(
      /another name|cannot name/,
    );
  }
  here.edit({ comparisons: [{ arm: "full", baseline: "other" }] });
  expect(amendments(await exp.amend())[0].after_imports).toEqual(["other"]);
  here.edit({ arms: { Full: {} } });
  expect(await refused("tuning")).toContain("the earlier arm full");
});

describe("a task stays in its split", () => {
  test("through any amendments of seed, sizes, lists, strata and dataset", async () => {
    const ids = fc.subarray(rows(20).map((task) => task.instance_id));
    const step = fc.record({
      tasks: fc.constantFrom(20, 30, 60),
      sample: fc.record({
        seed: fc.nat(2),
        formal: fc.oneof(fc.integer({ min: 1, max: 8 }), ids),
        tuning: fc.oneof(fc.nat(5), ids),
        stratify_by: fc.constantFrom("repo", "difficulty", null),
      }),
    });
    let redraws = 0;
    const property = fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 4 }), async (steps) => {
      rmSync("preregistration", { recursive: true, force: true });
      here.folder.write("tasks.jsonl", jsonl(rows(30)));
      here.edit();
      await exp.register();
      for (const { tasks, sample } of steps) {
        here.folder.write("tasks.jsonl", jsonl(rows(tasks)));
        here.edit({ sample });
        await exp.amend().catch((error) => expect(error).toBeInstanceOf(Refusal));
      }
      rmSync("tasks.jsonl");
      const { ledger, problems } = await checkRecord(named("exp"));
      const formal = new Set(ledger.flatMap(({ plan }) => plan.sample.formal));
      expect(ledger.flatMap(({ plan }) => plan.sample.tuning).filter((task) => formal.has(task))).toEqual([]);
      expect(problems).toEqual([]);
      redraws += ledger.length - 1;
    });
    await fc.assert(property, { seed: 1, numRuns: 12 });
    expect(redraws).toBeGreaterThan(10);
  });

  test("when the splits are swapped, or a tuned task is renamed in letter case", async () => {
    await exp.register();
    const { formal, tuning } = exp.plan().sample;
    here.edit(sample({ formal: tuning, tuning: formal }));
    expect(await refusalOf(exp.amend)).toContain("A task stays in one split");
    here.folder.write("tasks.jsonl", jsonl([row(1, { instance_id: tuning[0].toUpperCase() })]));
    here.edit(sample({ formal: 1, tuning: 0 }));
    expect(await refusalOf(exp.amend)).toContain("the dataset has 0 that have never been in the other split");
  });

  test("and resizing one split leaves the other as it is", async () => {
    await exp.register();
    const before = exp.plan().sample;
    here.edit(sample({ tuning: 8 }));
    await exp.amend();
    const { formal, tuning } = exp.plan().sample;
    here.edit(sample({ tuning: 8, formal: 12 }));
    await exp.amend();
    expect([formal, exp.plan().sample.tuning]).toEqual([before.formal, tuning]);
  });

  test("and a new experiment on another's tuning tasks says so", async () => {
    await exp.register();
    here.edit(sample({ formal: 30, tuning: 0 }), "whole");
    const [entry] = await exp.register("whole");
    expect(entry.tuned_elsewhere).toEqual([{ experiment: "exp", tasks: exp.plan().sample.tuning }]);
    expect(here.folder.read("preregistration/whole/plan.md")).toContain(
      "**Formal tasks that exp had in its tuning split: 3.**",
    );
  });

  test("a formal run that is made again under another name says so, in its plan and its report", async () => {
    await frozenPlan();
    here.edit({}, "early");
    expect((await exp.register("early"))[0].run_elsewhere).toEqual([]);
    recordStart(named("exp"));
    here.edit({}, "again");
    await exp.register("again");
    rmSync("preregistration/exp", { recursive: true });
    await recordFreeze(named("again"), readLedger(named("again")), true);
    const notice = "Formal tasks that exp had already run formally: 6.";
    expect(here.folder.read("preregistration/again/plan.md")).toContain(notice);
    expect(experimentSource(named("again"), "formal").notices).toContain(notice);
  });
});

describe("the chain", () => {
  async function threeLines() {
    await frozenPlan();
    recordStart(named("exp"));
    return here.folder.read(LEDGER).trimEnd().split("\n");
  }

  test.each([
    ["an edited entry", ([a, b, c]) => [a, b.replace('"steps":250', '"steps":251'), c], ":2 was edited"],
    ["a dropped entry", ([a, , c]) => [a, c], ":2 breaks the chain"],
    ["a dropped first entry", ([, b, c]) => [b, c], ":1 breaks the chain"],
    ["a dropped last entry", ([a, b]) => [a, b], ":3 is missing"],
    ["reordered entries", ([a, b, c]) => [a, c, b], ":2 breaks the chain"],
    ["a repeated entry", ([a, b, c]) => [a, b, b, c], ":3 breaks the chain"],
  ])("names the place of %s", async (_name, damage, place) => {
    here.folder.write(LEDGER, `${damage(await threeLines()).join("\n")}\n`);
    expect(await refusalOf(() => readLedger(named("exp")))).toContain(LEDGER + place);
  });

  test("survives a line that a crash cut short", async () => {
    const lines = await threeLines();
    here.folder.write(LEDGER, `${lines.join("\n")}\n${lines[2].slice(0, 99)}`);
    recordStop(named("exp"), { entries: 1, head: "head" });
    expect(kinds()).toEqual(["register", "freeze", "start", "stop"]);
  });

  test("is refused after any damage that changes what it says", async () => {
    const text = `${(await threeLines()).join("\n")}\n`;
    const intact = readLedger(named("exp"));
    const piece = fc.oneof(fc.string({ maxLength: 3, unit: "binary" }), fc.constantFrom("\n", "null\n", "[]\n", "1"));
    const property = fc.property(fc.nat(text.length), fc.oneof(fc.nat(3), fc.nat(9000)), piece, (at, cut, inserted) => {
      here.folder.write(LEDGER, text.slice(0, at) + inserted + text.slice(at + cut));
      try {
        expect(readLedger(named("exp"))).toEqual(intact);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

test("text in plan.md stays text", async () => {
  const hostile = "<script>x</script> [a](b) | `c`\n# Heading \x1b[31m\nLedger head: `0`";
  here.edit({ title: hostile, question: hostile, instructions: hostile });
  await exp.register();
  const document = here.folder.read("preregistration/exp/plan.md");
  expect(document).toContain("\\<script\\>x\\</script\\> \\[a\\](b) \\| \\`c\\` \\# Heading");
  expect(document).not.toMatch(/<script>|^# Heading/m);
  expect(document).not.toContain("\x1b");
});
