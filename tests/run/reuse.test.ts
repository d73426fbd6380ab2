import { expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { amend } from "../../src/api/amend.ts";
import { freeze } from "../../src/api/freeze.ts";
import { regrade } from "../../src/api/regrade.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { dryRun, run } from "../../src/api/run.ts";
import { status } from "../../src/api/status.ts";
import { verify } from "../../src/api/verify.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoTasks } from "../../src/demo/tasks.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { recordStart } from "../../src/ledger/run-entries.ts";
import { trialPath } from "../../src/results/folders.ts";
import { plannedTrials } from "../../src/results/planned-trials.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { dollars } from "../../src/text/figures.ts";
import { experiment, holdAt, PRICES, RUN } from "../support/experiment.ts";
import { otherInstallation } from "../support/installation.ts";

const FORMAL = ["run", "x", "--split", "formal"];
const TASKS = ["demo__text-1", "demo__text-2"];
const pricedAt = (factor) => ({
  name: "scripted",
  max_output_tokens: 2048,
  prices: Object.fromEntries(Object.entries(PRICES).map(([kind, price]) => [kind, price * factor])),
});
/** Tests that take long enough for a time limit to be noticed. */
async function slowTests() {
  const slow = (task) => ({ ...task, eval_script: task.eval_script.replace("\n", "\nsleep 1.5\n") });
  return { "tasks.json": demoTasks(await ensureDemoImage()).map(slow) };
}
const reportOf = async (x) => JSON.parse(await renderReport(await report("x", { root: x.path }), "json"));

test.concurrent("after the formal run, a rename, a price, a grading and a regrade call no model", async () => {
  const settings = {
    sample: { formal: TASKS },
    limits: { cost_per_task: 1 },
    grading: { network: false, seconds: 0.001 },
  };
  await using x = await experiment({ ...settings, files: await slowTests() });
  const root = x.path;
  const amendWith = (changes) => {
    x.edit(Object.assign(settings, changes));
    return amend("x", { root, reason: "A correction", withoutControls: true });
  };
  x.write(
    "predictions.json",
    x.rows.map(({ instance_id, patch }) => ({ instance_id, model_patch: patch })),
  );
  await freeze("x", { root: x.path, withoutControls: true });
  await x.ok("import", "x", "predictions.json", "--arm", "other");
  await x.ok(...FORMAL);
  const paid = { requests: x.server.totals.requests, spend: (await reportOf(x)).provenance.spend };
  const [registered] = (await reportOf(x)).arms;
  expect(registered.outcomes).toEqual({ timed_out: 2 });

  const { amendment } = await amendWith({ arms: { whole: {} } });
  expect(amendment.changes).toEqual([{ field: "arms.full.name", before: "full", after: "whole" }]);
  await run("x", { root, split: "formal" });
  expect((await reportOf(x)).arms).toMatchObject([
    { ...registered, name: "whole", note: "it was named full" },
    { name: "other" },
  ]);
  expect(x.results()).toHaveLength(4);

  await amendWith({ model: pricedAt(1000) });
  const repriced = await reportOf(x);
  expect(repriced.arms[0].cost_total).toBe(registered.cost_total);
  expect(repriced.arms[2]).toMatchObject({ standing: "post_hoc", missing: 0 });
  expect(repriced.arms[2].cost_total).toBeCloseTo(1000 * registered.cost_total, 6);
  expect((await status("x", { root })).spend.confirmed).toBeCloseTo(1000 * registered.cost_total, 6);
  expect(repriced.provenance.spend).toEqual(paid.spend);
  expect(repriced.provenance.price_correction).toBeCloseTo(999 * registered.cost_total, 6);
  expect(repriced.notices.join()).toMatch(/2 trials ran under other prices.*another step: 2\./);

  await amendWith({ model: pricedAt(1), grading: { network: false } });
  expect(await x.ok(...FORMAL, "--dry-run")).toMatch(
    /4 formal trials would run.*grading only.*Projected cost: \$0\.00/s,
  );
  await x.ok(...FORMAL);
  // A regrade that is cut short is finished by the same command, as one amendment.
  const stop = new AbortController();
  const chosen = { root, reason: "A flaky test", arms: ["whole"], tasks: [TASKS[0]], signal: stop.signal };
  await expect(regrade("x", { ...chosen, onEvent: () => stop.abort() })).rejects.toThrow("the same command");
  const regraded = await x.ok("regrade", "x", "--reason", "A flaky test", "--arm", "whole", "--task", TASKS[0]);
  expect(regraded).toMatch(/amendment 4, post hoc: a regrade of 1 task.*changed: 0 of 1/s);

  const { arms, notices, provenance, finished } = await reportOf(x);
  expect(arms.map(({ name, standing, resolved }) => [name, standing, resolved])).toEqual([
    ["whole", "registered", 0],
    ["other", "imported", 0],
    ["whole (amendment 2)", "post_hoc", 0],
    ["whole (amendment 3)", "post_hoc", 2],
    ["other (amendment 3)", "post_hoc", 2],
    ["whole (amendment 4)", "post_hoc", 2],
  ]);
  expect(finished).toBe(true);
  expect(arms.at(-1).cost_total).toBe(registered.cost_total);
  expect(notices.join()).toContain("In whole (amendment 4), 1 of 2 tasks was chosen for a regrade");
  expect({ requests: x.server.totals.requests, spend: provenance.spend }).toEqual(paid);
  expect(await verify("x", { root })).toMatchObject({ problems: [], notes: [], results: { size: 9 } });
  await x.ok("export", "x", "--format", "atif", "--arm", "whole (amendment 4)", "--out", "atif");
  const { steps, extra } = JSON.parse(x.read(`atif/${TASKS[0]}.json`));
  expect([steps.length, extra.resolved]).toEqual([5, true]);
});

test.concurrent("a grading that is amended in mid-run still gives the registered row, and a regrade can be worse", async () => {
  const sample = { formal: [TASKS[0]] };
  await using x = await experiment({ sample, files: await slowTests() });
  const root = x.path;
  const { plan } = await freeze("x", { root, withoutControls: true });
  // This is what a run leaves of a trial that it had opened, and that had not called the model when it was stopped.
  const store = new ResultStore(new Experiment(root, "x"));
  recordStart(store.experiment);
  const [{ id, configFile }] = plannedTrials(store, plan, "formal");
  store.saveConfigFile(id, configFile);
  store.openJournal(id);
  store.appendJournal(id, [JSON.stringify({ type: "open", version: 2, trial: trialPath(id), at: 1 })]);

  x.edit({ grading: { network: false, seconds: 3600 } });
  await amend("x", { root, reason: "More time", withoutControls: true });
  await x.ok(...FORMAL);
  expect(x.server.totals.calls).toBe(3);

  // Under this release of the grader, the tests are never in time.
  using broken = otherInstallation();
  broken.edit("dist/worker/grader/container.js", "ms >= seconds * 1000", "true");
  x.main = broken.main;
  expect(await x.ok("regrade", "x", "--reason", "Doubt")).toContain(`full ${TASKS[0]}: resolved -> timed out`);
  expect((await reportOf(x)).arms).toMatchObject([
    { standing: "registered", resolved: 1, missing: 0 },
    { standing: "post_hoc", resolved: 1 },
    { standing: "post_hoc", resolved: 0, outcomes: { timed_out: 1 } },
  ]);
  expect((await verify("x", { root })).problems).toEqual([]);
  await expect(regrade("x", { root, reason: "Doubt", tasks: [TASKS[1]] })).rejects.toThrow(
    "is not a task of the formal",
  );
});

test.concurrent("a tuning trial that was cut short goes on under a new name, price and grading", async () => {
  const { held, meddle } = holdAt(2);
  await using x = await experiment({ meddle });
  const running = x.start(...RUN);
  await until(() => held.size === 1);
  running.child.kill("SIGINT");
  await running.ended;

  x.edit({ arms: { whole: {} }, model: pricedAt(2), grading: { network: false, seconds: 900 } });
  const toRun = async () => (await dryRun("x", { root: x.path, split: "tuning" })).pending;
  expect(await toRun()).toMatchObject([{ arm: "whole", task: TASKS[0] }]);
  const resumed = await x.run(...RUN);
  expect(resumed).toMatchObject({ code: 0, stdout: "Done: 1 tuning trial.\n" });
  expect(resumed.stderr).toContain(`whole ${TASKS[0]}: resolved`);
  // The trial ended under its old prices, and the same run counts it at the new ones.
  expect(resumed.stderr).toContain(`${dollars(2 * x.billed())} spent`);
  expect(x.server.totals.calls).toBe(3);
  const [current] = (await reportOf(x)).arms;
  expect(current).toMatchObject({ name: "whole", resolved: 1, missing: 0 });
  expect(current.cost_total).toBeCloseTo(2 * x.billed(), 9);

  // An arm that is the same as another is a replicate, and has trials of its own.
  x.edit({ arms: { whole: {}, twin: {} } });
  expect(await toRun()).toMatchObject([{ arm: "twin" }]);
  expect((await verify("x", { root: x.path })).problems).toEqual([]);
});
