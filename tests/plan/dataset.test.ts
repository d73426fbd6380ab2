import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { parquetWriteBuffer } from "hyparquet-writer";
import { expect, test } from "vitest";
import { register } from "../../src/api/register.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { parseJson } from "../../src/formats/json.ts";
import { hashTask } from "../../src/formats/task.ts";
import { loadDataset } from "../../src/tasks/dataset.ts";
import { LOG_PARSERS, refuseUngradable } from "../../src/tasks/dataset-checks.ts";
import { parseUsersJson } from "../../src/tasks/users-json.ts";
import { ensureHarness } from "../../worker/grader/harness.ts";
import { userFolder } from "../support/cli.ts";
import { exp, inUserFolder, jsonl, refusalOf, row, rows } from "./support.ts";

const here = inUserFolder();

function load(source, content) {
  here.folder.write(source, content);
  return loadDataset(".", { source });
}

const withTextLists = (task) => ({
  ...task,
  FAIL_TO_PASS: JSON.stringify(task.FAIL_TO_PASS),
  PASS_TO_PASS: JSON.stringify(task.PASS_TO_PASS),
});

function parquet(tasks, options = {}) {
  const columnData = Object.keys(tasks[0]).map((name) => ({ name, data: tasks.map((task) => task[name]) }));
  return new Uint8Array(parquetWriteBuffer({ columnData, ...options }));
}

const TASKS = rows(4);
const upperCase = (task) => Object.fromEntries(Object.entries(task).map(([key, value]) => [key.toUpperCase(), value]));

test.each([
  ["a BOM, CRLF and blank lines", "a.jsonl", `\ufeff\n${jsonl(TASKS)}\n \n`.replaceAll("\n", "\r\n")],
  ["no last line end", "a.ndjson", jsonl(TASKS).trimEnd()],
  ["another order of rows", "a.jsonl", jsonl(TASKS.toReversed())],
  ["lists as JSON text", "a.jsonl", jsonl(TASKS.map(withTextLists))],
  ["spaces around a name", "a.jsonl", jsonl(TASKS.map((task) => ({ ...task, repo: ` ${task.repo} ` })))],
  ["other columns", "a.jsonl", jsonl(TASKS.map((task) => ({ ...task, hints_text: "hint" })))],
  ["brackets and quotes in a text", "a.json", TASKS.map((task) => ({ ...task, hints_text: '\\"[{'.repeat(99) }))],
  ["another letter case", "A.JSONL", jsonl(TASKS.map(upperCase))],
  ["a JSON list", "a.json", TASKS],
  ["JSON keyed by id", "a.json", Object.fromEntries(TASKS.map((task) => [task.instance_id, task]))],
  ["Parquet", "a.parquet", parquet(TASKS.map(withTextLists))],
  [
    "Parquet with gzip",
    "a.parquet",
    parquet(TASKS.map(withTextLists), { codec: "GZIP", compressors: { GZIP: gzipSync } }),
  ],
])("%s gives the same tasks and hash", async (_name, file, content) => {
  const [clean, variant] = [await load("clean.jsonl", jsonl(TASKS)), await load(file, content)];
  expect(variant.tasks.get(TASKS[0].instance_id)).toEqual(TASKS[0]);
  expect(variant.pin).toEqual({ ...clean.pin, source: file, tasks: 4 });
});

test("one changed test changes the hash", async () => {
  const [before, after] = [await load("a.json", [row(1)]), await load("b.json", [row(1, { PASS_TO_PASS: [] })])];
  expect(after.pin.records).not.toBe(before.pin.records);
});

test("a file beside the experiment is found", async () => {
  here.folder.write("experiments/near.jsonl", jsonl(TASKS));
  expect((await loadDataset(".", { source: "near.jsonl" })).tasks.size).toBe(4);
});

test("a file outside the project is never quoted, and is pointed out where it is used", async () => {
  using outside = userFolder({
    text: "hunter2=x",
    "broken.json": '{"a": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "key": hunter2, "b": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}',
    "keyed.json": '{"hunter2": {"key": "hunter2"}}',
    "tasks.jsonl": jsonl(rows(30)),
  });
  symlinkSync(join(outside.path, "text"), "linked.jsonl");
  for (const source of ["linked.jsonl", join(outside.path, "broken.json"), join(outside.path, "keyed.json")]) {
    here.edit({ dataset: { source } });
    expect(await refusalOf(exp.register)).not.toContain("hunter");
    here.edit({ sample: { formal: 5, stratify_by: { outcomes: source } } });
    expect(await refusalOf(exp.register)).not.toContain("hunter");
  }
  symlinkSync(join(outside.path, "tasks.jsonl"), "theirs.jsonl");
  here.edit({ dataset: { source: "theirs.jsonl" } });
  const { notices } = await register("exp", { root: "." });
  expect(notices).toEqual([expect.stringContaining(`${realpathSync("theirs.jsonl")}, outside the project`)]);
});

const second = (changes) => jsonl([row(1), row(2, changes)]);
const keyed = `"${row(1).instance_id}": ${JSON.stringify(row(1))}`;

test.each([
  ["a.jsonl", jsonl([row(1), row(2), row(1)]), "holds the id acme__rocket-1 twice"],
  ["a.json", `{${keyed}, ${keyed}}`, "a duplicate of acme__rocket-1"],
  ["a.jsonl", second({ instance_id: "ACME__rocket-1" }), "acme__rocket-1 or ACME__rocket-1 twice"],
  ["a.jsonl", second({ problem_statement: " " }), "a.jsonl:2 (zeta__kite-2): problem_statement is empty"],
  ["a.jsonl", second({ PASS_TO_PASS: "['python']" }), "PASS_TO_PASS must be a list of test names"],
  ["a.jsonl", second({ eval_script: undefined }), /eval_script is missing.\nUse a release .* at revision 78f471b/],
  ["a.jsonl", second({ image: null }), /image is missing.\nUse a release/],
  ["a.jsonl", second({ repo: 5 }), "repo must be text"],
  ...["../up", "a/b", "a:b", "a..b", "config.json"].map((id) => [
    "a.jsonl",
    second({ instance_id: id }),
    "cannot name",
  ]),
  ["a.jsonl", `${jsonl([row(1)])}{"instance_id":`, "a.jsonl:2: not JSON"],
  ["a.jsonl", `${"[".repeat(100_000)}${"]".repeat(100_000)}`, "nested more than 64 levels deep"],
  ["a.json", `[${"0,".repeat(20_000_000)}0]`, "over the limit of 20000000 JSON values"],
  ["a.jsonl", "[]", "a.jsonl:1: a task must be an object"],
  ["a.jsonl", "\n".repeat(200_001), "over the limit of 100000 tasks"],
  ["a.json", `[${"{},".repeat(100_000)}{}]`, "over the limit of 100000 tasks"],
  ["a.jsonl", "\n", "holds no task"],
  ["a.jsonl", Buffer.from(`\ufeff${jsonl(TASKS)}`, "utf16le"), "Save it as UTF-8"],
  ["a.parquet", "version https://git-lfs.github.com/spec/v1\n", "cannot be read as Parquet"],
  ["a.csv", "instance_id\n", "is not one of verified"],
])("bad dataset %# is refused with its cause", async (file, content, message) => {
  expect(await refusalOf(() => load(file, content))).toMatch(message);
});

test("JSON from outside is read as JSON.parse reads it, with NaN as null, or is refused", () => {
  const piece = fc.constantFrom("", '"', "\\", "[", "}", ":", ",", "-", "N");
  const property = fc.property(fc.jsonValue(), fc.nat(), piece, (value, at, inserted) => {
    const text = JSON.stringify(value);
    expect(parseUsersJson(`[NaN,${text},-Infinity]`, "f").value).toEqual([null, JSON.parse(text), null]);
    const damaged = text.slice(0, at % text.length) + inserted + text.slice(at % text.length);
    if (parseJson(damaged) === undefined) expect(() => parseUsersJson(damaged, "f")).toThrow(Refusal);
    else expect(parseUsersJson(damaged, "f").value).toEqual(JSON.parse(damaged));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a dataset of the full test set's size loads", async () => {
  const names = Array.from({ length: 20 }, (_, index) => `tests/test_module.py::test_case[${index}]`);
  const tasks = rows(2294).map((task) => withTextLists({ ...task, PASS_TO_PASS: names }));
  expect((await load("full.parquet", parquet(tasks))).pin.tasks).toBe(2294);
});

test("a task's hash covers the columns that it did in version 1, and no later one", () => {
  expect(hashTask({ ...row(1), a_later_field: 1 })).toBe(hashTask(row(1)));
  for (const column of Object.keys(row(1))) expect(hashTask(row(1, { [column]: "x" }))).not.toBe(hashTask(row(1)));
});

const { image, eval_script, log_parser, eval_type, ...older } = row(1);
test.each([
  ["SWE-smith", JSON.parse(readFileSync(join(import.meta.dirname, "../report/cases/smith-row.jsonl"), "utf8"))],
  [
    "SWE-bench Pro",
    { instance_id: "instance_a__b-1", fail_to_pass: "['t']", before_repo_set_cmd: "", dockerhub_tag: "t" },
  ],
  ["SWE-rebench", { ...older, install_config: { test_cmd: "pytest" }, docker_image: "an-image" }],
])("a task of %s is named as that", async (name, task) => {
  expect(await refusalOf(() => load("a.json", [task]))).toMatch(new RegExp(`task of ${name}, .* not graded here`));
});

test("a task with no FAIL_TO_PASS loads, for the controls to judge", async () => {
  expect((await load("a.json", [row(1, { FAIL_TO_PASS: "[]" })])).tasks.size).toBe(1);
});

test.each([
  [{ eval_script: "pytest -rA" }, "lacks the markers"],
  [{ eval_script: "# >>>>> Start Test Output\npytest -rA\n# >>>>> End Test Output" }, "lacks the markers"],
  [{ eval_script: "echo '>>>>> End Test Output'\npytest\necho '>>>>> Start Test Output'" }, "lacks the markers"],
  [{ log_parser: "pytest" }, "Did you mean parse_log_pytest?"],
  [{ log_parser: "parse_log_nunit" }, "Common ones are"],
  [{ eval_type: "both" }, "pass_and_fail or fail_only"],
])("register and amend refuse a sampled task with %j, and let an unsampled one be", async (changes, message) => {
  here.folder.write("tasks.jsonl", jsonl([row(1), row(2), row(3, changes)]));
  const [one, two, three] = [1, 2, 3].map((number) => row(number).instance_id);
  here.edit({ sample: { formal: [one], tuning: [three] } });
  expect(await refusalOf(() => exp.register())).toContain(message);
  here.edit({ sample: { formal: [one], tuning: [two] } });
  await exp.register();
  here.folder.write("tasks.jsonl", jsonl([row(1), row(2, changes), row(3)]));
  expect(await refusalOf(() => exp.amend())).toContain(message);
});

test("our list of log parsers is the harness's", async () => {
  const script = "from swebench.harness.log_parsers import PARSER_REGISTRY as parsers; print(*parsers)";
  const listed = execFileSync(await ensureHarness(), ["-c", script], { encoding: "utf8" });
  expect(listed.trim().split(" ").sort()).toEqual(LOG_PARSERS.toSorted());
});

const DATA = process.env.SWETRIAL_TEST_DATA;
test.skipIf(!DATA).each([
  ["verified.parquet", 500, 0],
  ["multilingual.parquet", 300, 1],
])("%s loads and can be graded (skipped unless SWETRIAL_TEST_DATA is set)", async (file, size, withNoTarget) => {
  const tasks = [...(await loadDataset(".", { source: join(DATA, file) })).tasks.values()];
  expect(tasks).toHaveLength(size);
  expect(tasks.filter(({ FAIL_TO_PASS }) => FAIL_TO_PASS.length === 0)).toHaveLength(withNoTarget);
  expect(() => refuseUngradable(tasks)).not.toThrow();
});
