import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import reportCommand from "../../src/cli/report.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { readImport } from "../../src/readers/read-import.ts";
import { parseUsersJson } from "../../src/tasks/users-json.ts";
import { userFolder } from "../support/cli.ts";

const sample = (name) => readFileSync(join(import.meta.dirname, "cases", name), "utf8");
const [DJANGO, OTHER, SYMPY] = ["django__django-11095", "django__django-11099", "sympy__sympy-23950"];
const DIFF = "diff --git a/value.txt b/value.txt\n--- a/value.txt\n+++ b/value.txt\n@@ -1 +1 @@\n-broken\n+fixed\n";
const harnessReport = (task, resolved) => ({ [task]: { patch_is_None: false, resolved, tests_status: {} } });
const lines = (...values) => values.map((value) => JSON.stringify(value)).join("\n");

async function reportOn(files, target = Object.keys(files)[0], options = {}) {
  using folder = userFolder(files);
  return await report(target, { root: folder.path, ...options });
}

async function patchesIn(files, target = Object.keys(files)[0]) {
  using folder = userFolder(files);
  return (await readImport(join(folder.path, target), "predictions")).patches;
}

describe("verdicts", () => {
  test.each([
    ["harness-summary.json", { resolved: 1, tasks: 3, rate: 1 / 3 }],
    ["harness-report.json", { resolved: 1, tasks: 1, rate: 1 }],
    ["leaderboard-details.json", { rate: 1 / 3, cost_per_task: expect.closeTo(0.2), compaction: { steps: 27 } }],
  ])("in %s", async (file, figures) => {
    expect((await reportOn({ [file]: sample(file) })).arms).toMatchObject([figures]);
  });

  test("the harness's errors and tasks with no prediction count as unresolved, and are listed", async () => {
    const summary = {
      ...JSON.parse(sample("harness-summary.json")),
      total_instances: 5,
      error_ids: ["a__b-1"],
      incomplete_ids: ["a__b-2"],
      submitted_ids: ["not__run-1"],
    };
    const made = await reportOn({ "summary.json": summary });
    expect(made.arms[0]).toMatchObject({
      rate: 1 / 5,
      import_files: [{ counted_unresolved: { error: ["a__b-1"], absent: ["a__b-2"], no_patch: [SYMPY] } }],
    });
    expect(await renderReport(made, "latex")).toContain("1 task with an error (a\\_\\_b-1)");
  });

  test("a leaderboard's list of the resolved has no rate until its number of tasks is known", async () => {
    const files = { "results/results.json": sample("leaderboard-results.json") };
    const unknown = await reportOn(files);
    expect(unknown).toMatchObject({ finished: false, arms: [{ resolved: 1, rate: null, ci: null, by_repo: [] }] });
    expect(await renderReport(unknown, "table")).toMatch(/NO RATE.*--tasks[\s\S]*1\/\? +unknown/);
    await expect(renderReport(unknown, "csv")).rejects.toThrow("--tasks");

    const whole = { finished: true, arms: [{ tasks: 500, rate: 1 / 500, by_repo: [] }] };
    expect(await reportOn(files, undefined, { tasks: 500 })).toMatchObject(whole);
    const totals = { "django/django": { resolved: 1, total: 400 }, "sympy/sympy": { resolved: 0, total: 100 } };
    expect(await reportOn({ ...files, "results/resolved_by_repo.json": totals }, "./")).toMatchObject(whole);
    await expect(reportOn(files, undefined, { tasks: 1 })).rejects.toThrow("more than --tasks 1");

    const early = { generated: [DJANGO, OTHER], no_generation: [SYMPY], no_logs: [OTHER], resolved: [DJANGO] };
    expect((await reportOn({ "results.json": early })).arms).toMatchObject([{ rate: 1 / 3 }]);
  });

  test("in the harness's logs, a missing or broken report is an error, and each run is an arm", async () => {
    const run = (model) => ({
      [`logs/run_evaluation/one/${model}/${DJANGO}/report.json`]: harnessReport(DJANGO, true),
      [`logs/run_evaluation/one/${model}/${OTHER}/report.json`]: model === "new" ? harnessReport(OTHER, true) : "",
      [`logs/run_evaluation/one/${model}/${SYMPY}/run_instance.log`]: "Patch Apply Failed",
    });
    const one = await reportOn(run("old"), "logs");
    expect(one.arms).toMatchObject([
      { rate: 1 / 3, import_files: [{ counted_unresolved: { error: [OTHER, SYMPY] } }] },
    ]);
    expect(one.notices[0]).toContain("no log for an empty patch");

    const compare = [{ arm: "new", baseline: "old" }];
    const both = await reportOn({ ...run("old"), ...run("new") }, "logs", { compare, tasks: 4 });
    expect(both.arms).toMatchObject([
      { name: "new", rate: 2 / 4 },
      { name: "old", rate: 1 / 4 },
    ]);
    expect(both.comparisons).toMatchObject([{ only_arm: 1, only_baseline: 0 }]);
  });

  test("a summary under the name report.json, as OpenHands leaves it, is not taken for a task's report", async () => {
    const run = (name) => ({
      [`runs/${name}/report.json`]: sample("harness-summary.json"),
      [`runs/${name}/eval_outputs/${DJANGO}/report.json`]: harnessReport(DJANGO, true),
      [`runs/${name}/eval_outputs/${OTHER}/report.json`]: harnessReport(OTHER, false),
    });
    expect((await reportOn(run("a"), "runs/a")).arms).toMatchObject([{ resolved: 1, tasks: 3 }]);
    expect((await reportOn({ ...run("a"), ...run("b") }, "runs")).arms).toMatchObject([{ tasks: 2 }, { tasks: 2 }]);
  });

  const [won, lost] = [harnessReport(DJANGO, true), harnessReport(OTHER, false)];
  test.each([
    ["reports named by their tasks", { "all/a.json": won, "all/b.json": lost }, "all"],
    ["reports in a list", { "all.json": [won, lost] }],
    ["reports in lines", { "all.jsonl": lines(won, lost) }],
    [
      "a leaderboard's entry",
      { "entry.json": { name: "An agent", resolved: 50, per_instance_details: { ...won, ...lost } } },
    ],
    ["bare verdicts by id", { "all.json": { [DJANGO]: true, [OTHER]: false } }],
  ])("%s", async (_name, files, target) => {
    expect((await reportOn(files, target)).arms).toMatchObject([{ resolved: 1, tasks: 2 }]);
  });

  test.each([
    [{ resolved_ids: [DJANGO], unresolved_ids: [DJANGO] }, "both resolved and unresolved"],
    [{ resolved_ids: [DJANGO], resolved_instances: 2 }, "counts 2 resolved tasks but lists 1"],
    [{ resolved_ids: [DJANGO, OTHER], total_instances: 1 }, "counts 1 tasks"],
    [{ resolved_ids: [DJANGO], total_instances: 1e12 }, "over the limit"],
    [{ resolved: [1] }, "resolved must be a list of instance ids"],
    [`{"${DJANGO}": true, "${DJANGO}": false}`, `duplicate of ${DJANGO}`],
    [{ [DJANGO]: { resolved: true, Resolved: false } }, "two fields that mean resolved"],
    [{ some: "settings" }, "has no rows with instance_id"],
  ])("refuses %j", async (content, message) => {
    await expect(reportOn({ "bad.json": content })).rejects.toThrow(message);
  });
});

describe("patches", () => {
  test.each([
    ["an object with no id inside", { "t__t-1": { model_name_or_path: "m", model_patch: DIFF } }],
    ["bare patches", { "t__t-1": DIFF }],
  ])("keyed by id, as %s", async (_name, content) => {
    expect(await patchesIn({ "preds.json": content })).toMatchObject([{ task: "t__t-1", patch: DIFF, mended: false }]);
  });

  test("a diff that lacks its last line end is mended", async () => {
    const [first, second] = await patchesIn({ "preds.jsonl": sample("no-final-newline.jsonl") });
    expect(first).toMatchObject({ patch: DIFF, mended: true });
    expect(second.patch).toMatch(/\n f\n$/);
  });

  test("a cost may be text, or Python's NaN, and a NaN inside a patch is left alone", async () => {
    const row = (task, cost) => `{"instance_id": "${task}", "model_patch": "\\" NaN", "cost": ${cost}}`;
    const patches = await patchesIn({
      "p.jsonl": [row("a", '"0.5"'), row("b", "NaN"), row("c", "-Infinity")].join("\n"),
    });
    expect(patches).toMatchObject([0.5, null, null].map((cost) => ({ patch: '" NaN', cost })));
  });

  test("OpenHands' output gives costs, steps, and the runs that crashed", async () => {
    const from = (id) => ({ source: "agent", action: "run", tool_call_metadata: { model_response: { id } } });
    const observation = { source: "agent", observation: "run" };
    const classic = [
      { source: "agent", action: "system" },
      { source: "user", action: "message" },
      from("a"),
      from("a"),
      observation,
      from("b"),
    ];
    const sdk = ["SystemPromptEvent", "ActionEvent", "ObservationEvent", "MessageEvent"].map((kind) => ({
      kind,
      source: "agent",
    }));
    const more = lines(
      { instance_id: "classic", test_result: { git_patch: DIFF }, history: classic, error: "Too many steps" },
      { instance_id: "sdk", test_result: { git_patch: DIFF }, history: sdk, metrics: { accumulated_cost: 2 } },
      { instance_id: "crashed", test_result: {}, history: null, metrics: null, error: "No runtime" },
    );
    expect(await patchesIn({ "output.jsonl": sample("openhands-output.jsonl") + more })).toMatchObject([
      { task: "toy__a-1", patch: DIFF, cost: 0.3, steps: undefined },
      { patch: DIFF, cost: null, steps: 2, cause: undefined },
      { cost: 2, steps: 2 },
      { patch: "", cost: null, cause: "error" },
    ]);
  });

  test("in mini-swe-agent's folder, the patch is that of preds.json, or else the trajectory's", async () => {
    const info = { submission: DIFF, model_stats: { instance_cost: 0.25, api_calls: 7 } };
    const files = { "out/t-1/t-1.traj.json": { info, messages: [] }, "out/minisweagent.log": "" };
    expect(await patchesIn(files, "out")).toMatchObject([{ task: "t-1", patch: DIFF, cost: 0.25, steps: 7 }]);
    const preds = { "t-1": { model_patch: "" }, "t-2": { model_patch: DIFF } };
    expect(
      await patchesIn({ ...files, "out/preds.json": preds, "out/t-2/t-2.traj.json": '{"info":' }, "out"),
    ).toMatchObject([
      { task: "t-1", patch: "", cost: 0.25, steps: 7 },
      { task: "t-2", cost: null },
    ]);
    await expect(reportOn(files, "out")).rejects.toThrow("holds patches and no verdicts");
  });
});

test("any JSON is parsed as JSON.parse would, and any other text is refused", () => {
  const same = fc.property(fc.json(), (text) => {
    expect(parseUsersJson(text, "f").value).toEqual(JSON.parse(text));
  });
  fc.assert(same, { seed: 1, numRuns: 500 });
  const pieces = fc.array(fc.constantFrom(...'{}[]":,\\-1 ', "NaN", "Infinity", '"a"'), { maxLength: 12 });
  const refused = fc.property(pieces, (parts) => {
    try {
      parseUsersJson(parts.join(""), "f");
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
  });
  fc.assert(refused, { seed: 1, numRuns: 2000 });
});

test("any JSON is read or refused", async () => {
  const key = fc.constantFrom(
    ...`resolved resolved_ids unresolved_ids total_instances resolved_instances instance_id model_patch test_result git_patch
    history metrics error info submission model_stats cost a__b-1 __proto__ toString "{:`.split(/\s+/),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, true, 0, -1, 2.5, "", "a__b-1", DIFF),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 4 }),
    ),
  }));
  using folder = userFolder();
  const property = fc.asyncProperty(value, async (content) => {
    folder.write("any.json", JSON.stringify(content));
    await report("any.json", { root: folder.path }).catch((error) => expect(error).toBeInstanceOf(Refusal));
  });
  await fc.assert(property, { seed: 1, numRuns: 600 });
});

test("the ending of --out chooses the format, unless --format does", async () => {
  using folder = userFolder({ "summary.json": sample("harness-summary.json") });
  const written = async (out, format) => {
    await reportCommand(join(folder.path, "summary.json"), { out: join(folder.path, out), format });
    return folder.read(out);
  };
  const starts = { HTML: "<!doctype", json: "{", md: "# ", tex: "%", csv: "arm,", txt: "summary" };
  for (const [ending, start] of Object.entries(starts)) {
    expect((await written(`r.${ending}`)).slice(0, start.length)).toBe(start);
  }
  expect(await written("plain.html", "md")).toMatch(/^# /);
  await expect(written("r.pdf")).rejects.toThrow("swetrial plot");
});
