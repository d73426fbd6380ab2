import { expect, test } from "vitest";
import { wilson } from "../../src/analysis/intervals.ts";
import { tango } from "../../src/analysis/paired.ts";
import { importArm } from "../../src/api/import.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { dryRun } from "../../src/api/run.ts";
import { verify } from "../../src/api/verify.ts";
import { takeLook } from "../../src/controller/stages.ts";
import { latest } from "../../src/formats/ledger-entry.ts";
import { appendEntry, readLedger } from "../../src/ledger/ledger.ts";
import { Looks } from "../../src/ledger/looks.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { recordStart } from "../../src/ledger/run-entries.ts";
import { decideLook } from "../../src/looks/decide.ts";
import { plannedTrials, splitByResult } from "../../src/results/planned-trials.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { taskOrder } from "../../src/tasks/sample.ts";
import { named } from "../support/cli.ts";
import { EXPERIMENT, exp, inUserFolder, refusalOf } from "./support.ts";
import { storeTrial } from "./trials.ts";

// tests/run/looks.test.ts runs looks for real. Here the trials are stored by hand, to try many histories quickly.

const here = inUserFolder();
const ARMS = { full: {}, weak: { limits: { steps: 1 } }, twin: { limits: { steps: 200 } } };
const WEAK = { arm: "weak", baseline: "full" };
const PLAN = { sample: { seed: 7, formal: 30 }, looks: 3, arms: { full: {}, weak: ARMS.weak }, comparisons: [WEAK] };
const looks = () => Looks.of(readLedger(named("exp")));
const firstTasks = (count) => taskOrder(looks().plan, "formal").slice(0, count);
const weakFails = ({ arm }) => ({ resolved: arm !== "weak" });
const pending = async () => (await dryRun("exp", { split: "formal" })).pending;

async function begin(changes = {}) {
  here.edit({ ...PLAN, ...changes });
  await exp.register();
  await exp.freeze();
}

/** Stores the trials that the plan still calls for among the first `tasks` of the order. */
async function storeUpTo(tasks, optionsOf = weakFails) {
  const toRun = await planToRun(named("exp"), "formal");
  recordStart(named("exp"));
  const store = new ResultStore(named("exp"));
  const due = firstTasks(tasks);
  const work = plannedTrials(store, toRun.plan, "formal").filter(({ id }) => due.includes(id.task));
  for (let round = 0; round < 2; round++) {
    for (const trial of splitByResult(store, work).pending) storeTrial(store, toRun, trial, optionsOf(trial.id));
  }
  return store;
}

async function lookThrough(last, optionsOf) {
  while (looks().taken.length < last) takeLook(await storeUpTo(looks().sizes[looks().taken.length], optionsOf));
}

async function amend(changes) {
  here.edit({ ...PLAN, ...changes });
  await exp.amend({ withoutControls: true });
}

test("an arm stops once all its comparisons are settled, and each comparison keeps the figures of its own look", async () => {
  await begin({
    arms: { ...ARMS, alone: { limits: { steps: 9 } } },
    comparisons: [WEAK, { arm: "twin", baseline: "full" }],
  });
  await lookThrough(2);
  expect(looks().taken.map(({ tasks, stopped }) => [tasks, stopped])).toEqual([
    [10, []],
    [20, ["weak"]],
  ]);
  // Ten of ten tasks give p = 0.002, which the first look does not accept.
  expect(looks().taken[0].tests[0]).toMatchObject({ p_value: 2 / 2 ** 10, differs: false });
  expect(new Set((await pending()).map(({ arm }) => arm))).toEqual(new Set(["full", "twin", "alone"]));
  expect(await report("exp")).toMatchObject({
    finished: false,
    comparisons: [{ difference: -1 }, { difference: null }],
  });

  await lookThrough(3);
  const { finished, arms, comparisons } = await report("exp", { compare: [{ arm: "alone", baseline: "weak" }] });
  expect(finished).toBe(true);
  expect(arms.map(({ tasks, stopped }) => [tasks, stopped?.look])).toEqual([
    [30, undefined],
    [20, 2],
    [30, undefined],
    [30, undefined],
  ]);
  expect(arms[1].ci).toEqual(wilson(0, 20));
  const [weak, twin, asked] = comparisons;
  expect(weak).toMatchObject({ tasks: 20, p_holm: 2 * weak.p_value, look: { number: 2, ordinary_p: 2 / 2 ** 20 } });
  expect(weak.p_value).toBeGreaterThan(weak.look.ordinary_p);
  expect(weak.ci[1]).toBeGreaterThan(tango({ tasks: 20, onlyArm: 0, onlyBaseline: 20 })[1]);
  expect(weak.conclusion).toMatch(/^weak resolves fewer tasks than full at look 2 of 3, after 20 tasks \(.*repeated/);
  expect(twin.conclusion).toContain("twin is not shown to differ from full at look 3 of 3, after 30 tasks");
  expect(asked).toMatchObject({ standing: "exploratory", p_holm: null, look: { number: 2 } });
  expect(await verify("exp")).toMatchObject({ problems: [], notes: [] });
  expect(await renderReport(await report("exp"), "md")).toMatch(/stopped early at look 2 of 3[\s\S]*Planned looks/);
  expect(here.folder.read("preregistration/exp/plan.md")).toContain("settles weak against full, and stops weak.");
});

test("no amendment reopens a stopped arm or changes a look", async () => {
  await begin();
  await lookThrough(2);
  const { taken } = looks();
  const registered = (await report("exp")).comparisons[0];
  expect(await refusalOf(() => amend({ looks: 1 }))).toContain("changes looks from 3 after the formal run has started");
  expect(await refusalOf(() => amend({ sample: { seed: 7, formal: 29 } }))).toContain("changes the formal tasks");

  await amend({ arms: { full: {}, renamed: ARMS.weak }, comparisons: [{ ...WEAK, arm: "renamed" }] });
  expect(await pending()).toEqual([]);
  await amend({
    repeats: 2,
    arms: { full: {}, weak: { limits: { steps: 2 } } },
    comparisons: [{ ...WEAK, margin: 0.2 }],
  });
  const beforeStop = firstTasks(20);
  expect((await pending()).map(({ task }) => beforeStop.includes(task))).toEqual(Array(60).fill(true));
  await storeUpTo(30, () => ({ resolved: true }));

  const { finished, comparisons } = await report("exp");
  expect([finished, looks().taken, looks().next]).toEqual([true, taken, undefined]);
  expect(comparisons[0]).toMatchObject({ p_value: registered.p_value, ci: registered.ci });
  expect(comparisons.at(-1)).toMatchObject({ standing: "post_hoc", tasks: 20, look: { number: 2 } });
  expect((await verify("exp")).problems).toEqual([]);
});

test("after a task that cannot finish is excluded, the looks go on without it, as post hoc", async () => {
  await begin();
  await lookThrough(1);
  await amend({ exclusions: [{ task: taskOrder(exp.plan(), "formal")[12], reason: "Its image is gone." }] });
  await lookThrough(2);
  expect(looks().taken[1]).toMatchObject({ tests: [{ tasks: 19, post_hoc: true }], stopped: ["full", "weak"] });
  const { finished, comparisons } = await report("exp");
  expect(finished).toBe(true);
  expect(comparisons).toMatchObject([
    { standing: "registered", missing: 1, p_value: null },
    { standing: "post_hoc", tasks: 19, look: { number: 2, differs: true } },
  ]);
  expect((await verify("exp")).problems).toEqual([]);
});

test("a look counts a task's repeats once, and a rerun in place of the trial that overflowed", async () => {
  const small = { ...EXPERIMENT.arms.small, on_overflow: { limit: 24000, threshold: 18000 } };
  await begin({
    repeats: 2,
    arms: { full: {}, small },
    comparisons: [{ arm: "small", baseline: "full", margin: 0.3 }],
  });
  const firstRuns = new Set();
  await lookThrough(2, ({ arm, task, repeat }) => {
    const overflows = arm === "small" && !firstRuns.has(task + repeat) && firstRuns.add(task + repeat);
    return overflows ? { reason: "context_overflow", resolved: false } : {};
  });
  expect(looks().taken).toMatchObject([
    { tests: [{ tasks: 10, only_baseline: 0, non_inferior: false }] },
    { tests: [{ tasks: 20, only_baseline: 0, non_inferior: true }], stopped: ["full", "small"] },
  ]);
  expect((await report("exp")).comparisons[0]).toMatchObject({ test: "t", non_inferior: true });
  expect((await verify("exp")).problems).toEqual([]);
});

test("an imported baseline is compared on a look's tasks, and keeps its whole rate", async () => {
  here.edit(PLAN);
  await exp.register();
  here.folder.write(
    "old.csv",
    ["instance_id,resolved", ...exp.plan().sample.formal.map((id) => `${id},true`)].join("\n"),
  );
  await importArm("exp", "old.csv", { arm: "old", split: "formal" });
  here.edit({ ...PLAN, arms: { weak: ARMS.weak }, comparisons: [{ ...WEAK, baseline: "old" }] });
  await exp.freeze();
  await lookThrough(2);
  expect(await report("exp")).toMatchObject({
    finished: true,
    arms: [{ tasks: 20 }, { tasks: 30, rate: 1 }],
    comparisons: [{ tasks: 20, look: { number: 2 } }],
  });
  expect((await verify("exp")).problems).toEqual([]);
});

test("`verify` finds a look that its trials do not give, and trials that ran past a look", async () => {
  await begin();
  const store = await storeUpTo(11);
  const ledger = readLedger(named("exp"));
  const look = { ...decideLook(store, ledger, looks()), stopped: ["weak"] };
  const trial = plannedTrials(store, exp.plan(), "formal", ["weak"]).at(-1);
  appendEntry(named("exp"), ledger, { kind: "look", reason: "It seems clear.", plan: latest(ledger).plan, look });
  storeTrial(store, await planToRun(named("exp"), "formal"), trial);
  expect((await verify("exp")).problems).toEqual([
    expect.stringContaining("ran before look 1 was decided"),
    expect.stringContaining("ran before look 1 was decided"),
    expect.stringContaining("ledger.jsonl:4 is not what look 1's trials give"),
    expect.stringContaining("ran although look 1 stopped its arm"),
  ]);
});

test("`looks: 1` is the plan without it, and looks cannot be added once the run has started", async () => {
  await begin({ looks: 1 });
  expect(here.folder.read("preregistration/exp/ledger.jsonl")).not.toContain("looks");
  recordStart(named("exp"));
  expect(await refusalOf(() => amend({}))).toContain("changes looks from 1");
});
