import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { passAtK } from "../../src/analysis/pass-at-k.ts";
import { trialOf } from "../../src/analysis/trials.ts";
import { exportArm } from "../../src/api/export.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { differingSettings, settingCells } from "../../src/report/differing-settings.ts";
import { reportOf } from "../../src/report/report.ts";
import { NO_SETTINGS } from "../../src/report/sources/source.ts";
import { FORMAL, STRUCTURED, storedExperiment } from "./stored-experiment.ts";

const near = (value) => expect.closeTo(value, 9);
const csvOf = async (made) => parse(await renderReport(made, "csv"), { columns: true });

test("every format shows what differs between the arms, and the model", async () => {
  using study = await storedExperiment({
    arms: {
      plain: {},
      careful: { instructions: "Write a test first", model: { reasoning_effort: "xhigh" } },
      small: { ...STRUCTURED, on_overflow: { strategy: "none" } },
    },
  });
  await study.begin();
  study.finish("small", () => ({ resolved: false, steps: 200 }));
  const made = await report("study");
  expect(made.arms[1].differences).toMatchObject({
    instructions: "Write a test first",
    "model.reasoning_effort": "xhigh",
  });
  expect(Object.keys(made.arms[1].differences)).not.toContain("model.name");
  for (const format of ["table", "md", "latex", "csv", "json", "html"]) {
    const text = await renderReport(made, format);
    for (const part of ["Write a test first", "xhigh", "scripted-model"]) expect(text, format).toContain(part);
  }
  const table = await renderReport(made, "table");
  expect(table).toContain("structured 16K/12K, then none");
  expect(table).toContain("16K/12K means that the model sees at most 16,000 tokens");
  expect(table).toMatch(/Target tests still fail +8/);
  expect((await csvOf(made)).find(({ arm }) => arm === "small")).toMatchObject({
    strategy: "structured",
    limit: "16000",
    threshold: "12000",
    seconds: "0.4",
    failure: "target_tests_fail",
    "on_overflow.strategy": "none",
  });
});

test("settings that the report has never heard of are shown too, and long texts where they part", () => {
  const preamble = "You are a careful engineer.\nRead the issue twice. ".repeat(9);
  const files = (mark) => Object.fromEntries([..."abcdefghij"].map((name) => [name, { text: name + mark }]));
  const configs = [
    {
      prompts: { system: `${preamble}Never run tests.` },
      model: { extra_body: { top_p: 0.9 } },
      agent: { files: files(1) },
    },
    { prompts: { system: `${preamble}Always run tests.` }, model: {}, agent: { files: files(2) }, later: { key: [1] } },
    null,
  ];
  const arms = differingSettings(configs.map((trial_config) => ({ ...NO_SETTINGS, trial_config }))).map(
    (differences) => ({
      differences,
    }),
  );
  expect(Object.keys(arms[0].differences)).toEqual([
    "prompts.system",
    "model.extra_body.top_p",
    "agent.files",
    "later.key",
  ]);
  expect(settingCells(arms, "model.extra_body.top_p")).toEqual(["0.9", null, null]);
  expect(settingCells(arms, "prompts.system")).toEqual([
    expect.stringMatching(/^"\.\.\.[^"]*Never run tests\." \(10 lines, hash \w{6}\)$/),
    expect.stringContaining("Always run tests."),
    null,
  ]);
});

test("a tool that only some arms have is one difference", () => {
  const tool = (script) => ({ description: "Does it.", interpreter: "bash", script });
  const configs = [{}, { tools: { a: tool("x"), b: tool("y") } }, { tools: { a: tool("x"), b: tool("z") } }];
  const [first] = differingSettings(configs.map((trial_config) => ({ ...NO_SETTINGS, trial_config })));
  expect(first).toEqual({ "tools.a": null, "tools.b.script": null });
});

test("--prices never gives two models one price", async () => {
  using study = await storedExperiment({
    arms: { a: {}, b: { model: { name: "scripted:8b", prices: { input: 1, output: 1 } } } },
  });
  await study.begin();
  for (const arm of ["a", "b"]) study.finish(arm, () => ({ resolved: true }));
  const ones = { input: 1, cached_input: 1, cache_write: 1, output: 1 };
  await expect(report("study", { prices: [ones] })).rejects.toThrow("--prices scripted:8b:input=");
  await expect(report("study", { prices: [{ ...ones, model: "typo" }] })).rejects.toThrow("which no arm uses");
  const { arms } = await study.report({ prices: [{ ...ones, model: "scripted:8b", output: 10 }] });
  expect(arms.map(({ repriced }) => repriced?.cost_per_task)).toEqual([undefined, near(0.006)]);
  const tables = ["--prices", "scripted:8b:input=1,output=10", "--prices", "scripted-model:input=2,output=0"];
  const both = JSON.parse(await study.ok("report", "study", "--format", "json", ...tables));
  expect(both.arms.map(({ repriced }) => repriced.cost_total)).toEqual([near(0.048), near(0.048)]);
});

test("restarted and refused trials are counted, with the rate that does not lean on them", async () => {
  const facts = [
    { resolved: true, restarts: 2, resumes: 1 },
    { resolved: false, restarts: 1 },
    { resolved: true, resumes: 3 },
    { resolved: true, exit_reason: "refused" },
    { resolved: false, exit_reason: "refused" },
  ];
  const trials = facts.map((trial, index) => trialOf({ task: `t-${index}`, ...trial }));
  const row = {
    name: "a",
    standing: "registered",
    settings: NO_SETTINGS,
    tasks: trials.map(({ task }) => task),
    repeats: 1,
    trials,
  };
  const made = reportOf({ title: "", notices: [], rows: [row], references: [], comparisons: [], prices: null });
  expect(made.arms[0]).toMatchObject({
    rate: 3 / 5,
    resumed: 2,
    restarted: 2,
    without_restarted: { rate: 2 / 5 },
    refused: 2,
    refused_bounds: [2 / 5, 4 / 5],
  });
  expect(made.arms[0]).not.toHaveProperty("pass_at_k");
  const table = await renderReport(made, "table");
  for (const line of [/2 restarted as unresolved +2\/5 +40.0%/, /2 refused as unknown +40.0–80.0%/, /Resumed .* 2/]) {
    expect(table).toMatch(line);
  }
});

test("an arm that stopped early has its number of tasks wherever its counts stand beside another's", async () => {
  const tasks = ["t-1", "t-2"];
  const trials = tasks.map((task) => trialOf({ task, resolved: false, outcome: "empty_patch" }));
  const stop = { number: 1, sizes: [2, 4], tasks };
  const row = { name: "a", standing: "registered", settings: NO_SETTINGS, tasks, repeats: 1, trials, stop };
  const made = reportOf({ title: "", notices: [], rows: [row], references: [], comparisons: [], prices: null });
  expect(await renderReport(made, "table")).toMatch(/Unresolved trials +a, stopped early \(2 tasks\)\nNo patch +2/);
});

test("pass@k and all-of-k are the means over every set of k runs", () => {
  const runs = ["10110", "00000", "11111", "00100"].map((text) => [...text].map(Number));
  const trials = runs.flatMap((ofTask, task) =>
    ofTask.map((won, index) => trialOf({ task: `t${task}`, repeat: index + 1, resolved: won === 1 })),
  );
  const sample = { tasks: runs.map((_, task) => `t${task}`), repeats: 5, trials };
  const subsets = Array.from({ length: 32 }, (_, bits) => [0, 1, 2, 3, 4].filter((run) => bits & (1 << run)));
  const byBruteForce = (method) =>
    Object.fromEntries(
      [1, 2, 3, 4, 5].map((k) => {
        const draws = subsets
          .filter((set) => set.length === k)
          .flatMap((set) => runs.map((ofTask) => set[method]((run) => ofTask[run])));
        return [k, near(draws.filter(Boolean).length / draws.length)];
      }),
    );
  expect(passAtK(sample)).toEqual({ pass_at_k: byBruteForce("some"), pass_all_k: byBruteForce("every") });
  expect(passAtK({ ...sample, trials: trials.slice(1) })).toEqual({ pass_at_k: null, pass_all_k: null });
});

test("an outside agent is shown and exported by its name, with no strategy and no count of compactions", async () => {
  using study = await storedExperiment({
    arms: { ours: {}, theirs: { agent: { name: "codex", version: "0.177.4" } } },
  });
  await study.begin();
  for (const arm of ["ours", "theirs"]) study.finish(arm, () => ({ resolved: true }));
  const made = await report("study");
  expect(made.arms).toMatchObject([
    { agent: null, compaction: { compactions: 8 } },
    { agent: "codex 0.177.4", compaction: { steps: 24, compactions: null }, differences: { "context.strategy": null } },
  ]);
  expect((await csvOf(made)).at(-1)).toMatchObject({ agent: "codex 0.177.4", strategy: "", compactions: "" });
  await exportArm("study", { format: "atif", arm: "theirs", out: "atif" });
  expect(JSON.parse(study.read(`atif/${FORMAL[0]}.json`)).agent).toMatchObject({ name: "codex", version: "0.177.4" });
});
