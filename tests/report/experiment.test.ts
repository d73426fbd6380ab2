import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { exportArm } from "../../src/api/export.ts";
import { freeze } from "../../src/api/freeze.ts";
import { importArm } from "../../src/api/import.ts";
import { refuseToOverwrite } from "../../src/api/output.ts";
import { report as reportOn } from "../../src/api/report.ts";
import { FORMAL, ON_OVERFLOW, STRUCTURED, storedExperiment, TASKS } from "./stored-experiment.ts";

const near = (value) => expect.closeTo(value, 9);
const lines = ({ arms }) =>
  arms.map(({ name, standing, resolved, tasks }) => `${name}: ${standing} ${resolved}/${tasks}`);
const comparing = (arm, baseline) => ({ compare: [{ arm, baseline }] });
const TEXT_FORMATS = ["table", "md", "latex", "csv", "html"];

/** Tasks 0 and 1 overflow. The rerun loses task 0, which had resolved, and wins task 1. */
const withOverflows = (task) => ({ resolved: task % 2 === 0, exit: task < 2 ? "context_overflow" : "submitted" });
const reruns = (task) => task < 2 && { resolved: task === 1, cost: 1, text: "rerun" };

test("a finished run: rates, costs, comparison, measures and record", async () => {
  using study = await storedExperiment({
    comparisons: [{ arm: "small", baseline: "full", margin: 0.1 }],
    references: [{ name: "theirs", source: "a paper", tasks: 500, resolved: 353 }],
    exclusions: [{ task: FORMAL[7], reason: "its tests need the network" }],
  });
  await study.begin();
  const flags = [{ kind: "test_configuration", path: "conftest.py" }];
  study.finish("full", (task) => task < 7 && { resolved: task < 6, cost: 0.6, lostCall: task === 0 });
  study.finish("small", (task) => task < 7 && { resolved: task > 3, flags: task === 6 ? flags : [] });

  const report = await study.report({ prices: [{ input: 2, cached_input: 1, cache_write: 2, output: 10 }] });
  expect(lines(report)).toEqual(["full: registered 6/7", "small: registered 3/7", "theirs: reference 353/500"]);
  expect(report).toMatchObject({ finished: true, scripted: true });
  expect(report.arms[1]).toMatchObject({
    rate: 3 / 7,
    cost_total: near(2.1),
    cost_per_task: near(0.3),
    cost_per_resolved: near(0.7),
    repriced: { cost_per_task: near(0.0075) },
    without_flagged: { flagged: 1, rate: 2 / 7 },
    context: { output_cap: 4000 },
    exit_reasons: { submitted: 7 },
    by_difficulty: [
      { name: "easy", resolved: 0, tasks: 4 },
      { name: "hard", resolved: 3, tasks: 3 },
    ],
    compaction: { compactions: 7, first_try_rate: 1, stale_entries: 7, cache_hit_rate: 0.5, peak_tokens: 1100 },
  });
  expect(report.comparisons).toMatchObject([
    { standing: "registered", only_arm: 1, only_baseline: 4, p_value: near(0.375), cost_ratio: near(0.5) },
  ]);
  expect(report.provenance.spend).toMatchObject({ confirmed: near(6.3), possibly_billed: 2 });

  const table = await study.text("table");
  const head = JSON.parse(study.read("preregistration/study/ledger.jsonl").trim().split("\n").at(-1)).hash;
  for (const part of [
    head,
    "need the network",
    "up to $2.00 more",
    "small, 1 flagged",
    "4,000 characters",
    "no controls",
  ]) {
    expect(table).toContain(part);
  }
  await expect(study.report(comparing("full", "theirs"))).rejects.toThrow('No arm with trials is named "theirs"');
});

test("an unfinished run has bounds and no rate, and every format says so and that the model is scripted", async () => {
  using study = await storedExperiment({ comparisons: [{ arm: "small", baseline: "full", margin: 0.5 }] });
  await study.begin();
  study.finish("full", (task) => task < 3 && { resolved: task < 2 });

  const { finished, arms, comparisons } = await study.report();
  expect(finished).toBe(false);
  expect(arms).toMatchObject([
    { tasks: 8, resolved: 2, missing: 5, rate: null, ci: null, cost_per_task: null, bounds: [2 / 8, 7 / 8] },
    { tasks: 8, missing: 8, rate: null, bounds: [0, 1] },
  ]);
  expect(comparisons).toMatchObject([{ p_value: null, difference: null, non_inferior: null }]);
  for (const format of TEXT_FORMATS) {
    const text = await study.text(format);
    expect(text).toMatch(format === "csv" ? "unfinished" : "UNFINISHED");
    expect(text).toMatch(format === "csv" ? "scripted-model,true" : "The model is scripted");
    expect(text).not.toContain("66.7");
  }
  expect(parse(await study.text("csv"), { columns: true })).toHaveLength(16);

  const exported = await study.run("export", "study", "--format", "preds", "--arm", "full");
  expect(exported).toMatchObject({ code: 1, stderr: expect.stringContaining("3 of 8") });
});

test("reruns added after the formal run are a post hoc row, in which both costs count", async () => {
  using study = await storedExperiment({ comparisons: [{ arm: "small", baseline: "full" }] });
  await study.begin();
  study.finish("full", () => ({ resolved: true }));
  study.finish("small", withOverflows);
  await study.amend({ arms: { full: {}, small: { ...STRUCTURED, on_overflow: ON_OVERFLOW } } }, "too many overflows");
  expect((await study.report()).arms.map(({ missing }) => missing)).toEqual([0, 0, 2]);

  study.finish("small", reruns, { rerun: true });
  const report = await study.report();
  expect(lines(report)).toEqual(["full: registered 8/8", "small: registered 4/8", "small (with reruns): post_hoc 4/8"]);
  expect(report.arms.slice(1)).toMatchObject([{ cost_total: near(2.4) }, { cost_total: near(4.4), reruns: 2 }]);
  expect(report.comparisons).toMatchObject([
    { arm: "small", standing: "registered", p_holm: near(0.125) },
    { arm: "small (with reruns)", standing: "post_hoc", p_holm: null, conclusion: expect.stringMatching(/^Post hoc/) },
  ]);
  const trials = parse(await study.text("csv"), { columns: true });
  expect(trials.filter(({ rerun }) => rerun === "true")).toMatchObject([
    { instance_id: FORMAL[0], resolved: "false", steps: "6" },
    { instance_id: FORMAL[1], resolved: "true" },
  ]);
  expect(await study.text("md")).toMatch(/Amendment 1, post hoc.*too many overflows/);
});

test("planned reruns are the registered result, and stay out of a leaderboard's folder", async () => {
  using study = await storedExperiment({ arms: { small: { ...STRUCTURED, on_overflow: ON_OVERFLOW } } });
  await study.begin();
  study.finish("small", withOverflows);
  study.finish("small", (task) => task < 2 && { resolved: true, text: "rerun" }, { rerun: true });
  expect(lines(await study.report())).toEqual(["small: registered 5/8", "small (first runs): registered 4/8"]);

  expect((await exportArm("study", { format: "preds" })).text.match(/\+rerun/g)).toHaveLength(2);
  const toBoard = () => exportArm("study", { format: "leaderboard", out: "board" });
  await toBoard();
  expect(study.read("board/all_preds.jsonl").match(/\+ok/g)).toHaveLength(8);
  expect(study.read("board/README.md")).toMatch(/scripted[\s\S]*4\/8/);
  expect(JSON.parse(study.read(`board/logs/${FORMAL[1]}/report.json`))[FORMAL[1]].resolved).toBe(false);
  expect(study.read("board/metadata.yaml")).toContain("attempts: 1");
  await expect(toBoard()).rejects.toThrow("not an empty folder");
  expect((await study.show(FORMAL[0])).match(/Exit: \w+/g)).toEqual(["Exit: context", "Exit: submitted"]);
});

test("no later change replaces the registered result", async () => {
  using study = await storedExperiment({ comparisons: [{ arm: "small", baseline: "full", margin: 0.05 }] });
  await study.begin();
  study.finish("full", (task) => ({ resolved: task < 4, code: task < 3 ? "old" : "new" }));
  study.finish("small", (task) => ({ resolved: task < 2 }));
  const comparisons = [{ arm: "small", baseline: "full", margin: 0.9 }];
  await study.amend({ arms: { full: {}, small: { ...STRUCTURED, limits: { steps: 9 } } }, comparisons });
  study.finish("small", () => ({ resolved: true }));
  await study.amend({ exclusions: [{ task: FORMAL[7], reason: "inconvenient" }] });

  const report = await study.report();
  expect(lines(report)).toEqual([
    "full: registered 4/8",
    "small: registered 2/8",
    "small (amendment 1): post_hoc 8/8",
    "full (amendment 2): post_hoc 4/7",
    "small (amendment 2): post_hoc 7/7",
  ]);
  expect(report.comparisons.map(({ standing, margin }) => `${standing} ${margin}`)).toEqual([
    "registered 0.05",
    "post_hoc 0.9",
    "post_hoc 0.9",
  ]);
  expect(report.arms[0].code).toEqual({ old: 3, new: 5 });
  expect(report.notices).toContainEqual(expect.stringContaining("3 versions of the code"));
});

test("a registered row that was given up, and one that ran wholly under later code, are each announced", async () => {
  using study = await storedExperiment();
  await study.begin();
  study.finish("small", (task) => task < 2 && { resolved: false, code: "later" });
  await study.amend({ arms: { full: {}, small: { ...STRUCTURED, limits: { steps: 9 } } }, title: "New" });
  for (const arm of ["full", "small"]) study.finish(arm, () => ({ resolved: true, code: "later" }));

  const latex = await study.text("latex");
  expect(latex).toContain("The registered result is unfinished for small");
  expect(latex).toContain("other code or prompts than were registered");
  expect(latex).toContain("\n\\noindent arms.small.limits.steps: 250");
  await expect(reportOn("experiments/study.yaml")).rejects.toThrow("name, not its file: study");
});

test("tuning configurations are kept apart, and can be compared", async () => {
  using study = await storedExperiment({ arms: { full: {} } });
  study.finish("full", () => ({ resolved: false }), { split: "tuning" });
  const [{ config }] = (await study.report()).arms;
  study.edit({ limits: { steps: 9 } });
  expect((await study.report()).arms).toMatchObject([{ missing: 2 }, { name: `full@${config}`, rate: 0 }]);

  await study.amend({});
  study.finish("full", () => ({ resolved: true }), { split: "tuning" });
  const report = await study.report(comparing("full", `full@${config}`));
  expect(lines(report)).toEqual(["full: tuning 2/2", `full@${config}: tuning 0/2`]);
  expect(report.arms[1].note).toBe("since then, arms.full.limits.steps: 250 -> 9");
  expect(report.comparisons).toMatchObject([{ standing: "exploratory", only_arm: 2 }]);
});

test("repeats do not count as more tasks, and a call with no usage makes every cost unknown", async () => {
  using study = await storedExperiment({ repeats: 2, comparisons: [{ arm: "small", baseline: "full" }] });
  await study.begin();
  for (const repeat of [1, 2]) {
    study.finish("full", (task) => ({ resolved: task < 2 + 3 * (repeat - 1) }), { repeat });
    study.finish("small", (task) => ({ resolved: true, ...(task === 0 && { usage: null }) }), { repeat });
  }
  const { arms, comparisons } = await study.report({
    prices: [{ input: 1, cached_input: 1, cache_write: 1, output: 1 }],
  });
  // scipy.stats.ttest_1samp([1, 1, .5, .5, .5, 0, 0, 0], 0).confidence_interval()
  const ci = [expect.closeTo(0.08866, 4), expect.closeTo(0.78634, 4)];
  expect(arms[0]).toMatchObject({ tasks: 8, resolved: 3.5, ci, cost_total: near(4.8), cost_per_task: near(0.3) });
  expect(arms[1]).toMatchObject({ cost_total: null, cost_per_task: null, repriced: { cost_total: null } });
  expect(comparisons).toMatchObject([{ test: "t", tasks: 8, only_arm: 6, difference: 4.5 / 8, cost_ratio: null }]);
});

test("show gives the steps, the state, the patch and the failing tests; ATIF holds the same trial", async () => {
  using study = await storedExperiment();
  await study.begin();
  study.finish("small", () => ({ resolved: false, text: "\x1b]0;title\x07" }));

  const shown = await study.show(FORMAL[0], { arm: "small" });
  for (const part of ["scripted", "██|█", "Step 3", "$ echo \\x1b]0;title\\x07", "f1 [stale]", "-old", "adds up"]) {
    expect(shown).toContain(part);
  }
  expect(shown).toContain("Action 1 changed sum.sh");
  expect(shown).not.toContain("\x1b");
  await expect(study.show(FORMAL[0], { arm: "full" })).rejects.toThrow("has no journal");

  await exportArm("study", { format: "atif", arm: "small", out: "atif" });
  const { steps, final_metrics } = JSON.parse(study.read(`atif/${FORMAL[0]}.json`));
  expect(steps.map(({ source }) => source).join(" ")).toBe("system user agent agent system agent");
  expect(steps[5].observation.results).toEqual([{ source_call_id: "call3", content: "\x1b]0;title\x07" }]);
  expect(final_metrics).toMatchObject({ total_prompt_tokens: 3000, total_cost_usd: near(0.0126) });

  const [, { config }] = (await study.report()).arms;
  study.write(`results/study/formal/small/${config}/${FORMAL[0]}/1/journal.jsonl`, "");
  await expect(exportArm("study", { format: "preds", arm: "small" })).rejects.toThrow("is missing or cut short");
});

test("outcomes are imported as they are given, and marked", async () => {
  using study = await storedExperiment({ arms: { full: {} } });
  await study.begin();
  study.finish("full", () => ({ resolved: true }));
  const rows = [...FORMAL, "not__sampled-1"].flatMap((task, at) => [`a,${task},${at < 3},0.5`, `b,${task},no,`]);
  study.write("theirs.csv", ["system,instance_id,resolved,cost", ...rows].join("\n"));
  await expect(importArm("study", "theirs.csv", { arm: "c" })).rejects.toThrow("several arms");
  await importArm("study", "theirs.csv", { arm: "a" });
  await importArm("study", "theirs.csv", { arm: "a" });
  await study.amend({ grading: { seconds: 5 } });

  const report = await study.report(comparing("full", "a"));
  expect(report.arms[1]).toMatchObject({ name: "a", imported: "outcomes", rate: 3 / 8, cost_per_task: 0.5 });
  expect(report.comparisons).toMatchObject([{ standing: "exploratory", only_arm: 5 }]);
  await expect(exportArm("study", { format: "preds", arm: "a" })).rejects.toThrow("too little for preds");
});

test("under a frozen plan, a file with tasks of both splits is imported and reported as formal", async () => {
  using study = await storedExperiment({ arms: { full: {} } });
  study.finish("full", () => ({ resolved: true }), { split: "tuning" });
  await freeze("study", { withoutControls: true });
  study.write("theirs.csv", ["instance_id,resolved", ...TASKS.map((task) => `${task},yes`)].join("\n"));
  expect((await study.run("import", "study", "theirs.csv", "--arm", "a")).stderr).toContain("with --split tuning");
  expect(lines(await study.report())).toEqual(["full: registered 0/8", "a: imported 8/8"]);
});

test("--out never replaces the record", async () => {
  using study = await storedExperiment();
  for (const out of ["preregistration/study/plan.md", "./results/study/index.jsonl", "experiments/study.yaml"]) {
    expect(() => refuseToOverwrite(out)).toThrow("could destroy data");
  }
  expect(() => refuseToOverwrite("results/study/report.md")).not.toThrow();
  expect((await study.run("report", "study", "--out", "experiments/study.yaml")).code).toBe(2);
});
