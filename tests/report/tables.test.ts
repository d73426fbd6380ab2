import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { register } from "../../src/api/register.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { delimitedRows, outcomesOf } from "../../src/readers/outcome-table.ts";
import { readImport } from "../../src/readers/read-import.ts";
import { dollars, percent } from "../../src/text/figures.ts";
import { userFolder } from "../support/cli.ts";

const DATA = process.env.SWETRIAL_TEST_DATA;
const rendered = async (target, format, options) => renderReport(await report(target, options), format);

async function read(file, content) {
  using folder = userFolder({ [file]: content });
  return await readImport(join(folder.path, file));
}

test("the published table", async () => {
  const table = await rendered("published", "table");
  expect(table).toContain("Published figures, not results of swetrial");
  for (const row of [
    /registered .* 16K\/12K +82\/100 +82.0% +73.3–88.3% +\$0.27 +\$0.24/,
    /post hoc .* then 24K\/18K +85\/100 +85.0% +76.7–90.7% +\$0.30 +\$0.28/,
    /full history .* 84.4% .* \$0.34/,
    /48K\/36K .* 88.8% .* \$0.37/,
    /32K\/24K .* 85.0% .* \$0.37/,
    /handoff 24K\/18K .* 85.0% .* \$0.38/,
    /handoff 16K\/12K .* 84.6% .* \$0.41/,
  ]) {
    expect(table).toMatch(row);
  }
  const [first, rerun] = (await report("published")).arms;
  const totals = [first, rerun, first.repriced, rerun.repriced].map(({ cost_total }) => cost_total.toFixed(7));
  expect(totals).toEqual(["26.5405842", "30.4504014", "24.3717252", "27.9636784"]);
  expect(first.compaction).toMatchObject({ compactions: 123, peak_tokens: null });
});

describe.skipIf(!DATA)("with outside data (skipped unless SWETRIAL_TEST_DATA is set)", () => {
  test("two systems of the leaderboard", async () => {
    using folder = userFolder();
    const pair = ["20250929_mini-v1.13.3_sonnet-4-5-20250929", "20250807_mini-v1.7.0_gpt-5"];
    const { arms, comparisons } = JSON.parse(
      await folder.ok("report", join(DATA, "leaderboard.csv"), "--format", "json", "--compare", ...pair),
    );
    expect(arms.find(({ name }) => name === pair[0])).toMatchObject({
      resolved: 353,
      ci: [expect.closeTo(0.6646, 4), expect.closeTo(0.7442, 4)],
    });
    expect(comparisons).toMatchObject([{ only_arm: 53, only_baseline: 25, p_value: expect.closeTo(0.00203, 5) }]);
  });

  test("the shipped experiment draws the study's tasks", async () => {
    using shipped = userFolder();
    const text = readFileSync(packagePath("experiments/context-compaction.yaml"), "utf8");
    const local = text.replace(/source: verified\n.*/, `source: ${join(DATA, "verified.parquet")}`);
    shipped.write("experiments/rerun.yaml", local);
    await register("rerun", { root: shipped.path });
    const published = parse(await rendered("published", "csv"), { columns: true });
    const { formal } = JSON.parse(shipped.read("preregistration/rerun/sample.json"));
    expect(new Set(formal)).toEqual(new Set(published.map(({ instance_id }) => instance_id)));
  });
});

describe("a table of outcomes", () => {
  const clean = [
    { arm: "a", task: "t-1", repeat: 1, resolved: true, cost: 0.5 },
    { arm: "a", task: "t-2", repeat: 1, resolved: false, cost: null },
  ];

  test.each([
    ["plain", "arm,instance_id,resolved,cost\na,t-1,true,0.5\na,t-2,false,\n"],
    [
      "a BOM, semicolons and decimal commas",
      "\ufeffarm;instance_id;resolved;cost\r\na;t-1;TRUE;0,50\r\na;t-2;FALSE;\r\n",
    ],
    [
      "a title and blank rows",
      'My "run,,\n\nSystem,Instance ID,Resolved,Cost ($)\n,,,\n a , t-1 ,yes,$0.50\n\na,t-2,No,NA',
    ],
    ["tabs and other columns", "notes\tresolved\tinstance_id\tarm\tcost\nx\t1\tt-1\ta\t5e-1\n\t0\tt-2\ta"],
  ])("with %s", async (_, text) => {
    expect((await read("outcomes.csv", text)).outcomes).toEqual(clean);
  });

  test.each([
    ["a,t-1,,1", /:2 has a blank resolved/],
    ["a,t-1,maybe,1", /:2 has "maybe" for resolved/],
    ["a,t-1,0.5,1", /for resolved/],
    ["a,t-1,1,1\n\na,t-1,1,1", /:4 is a duplicate of .*:2/],
    ['a,t-1,1,"1,234"', /"1,234" for cost/],
    ["a,t-1,1,-3", /for cost/],
    ["a,t-1,1,0,5", /more cells than the header/],
    ["a,t-1,1,1\nA,t-2,1,1", /:3 has "A" for arm. An earlier row has a/],
    [",t-1,1,1", /blank arm/],
    ['a,"t-1,1,1', /not valid CSV/],
    ["", /no outcomes/],
  ])("refuses %j", async (rows, message) => {
    await expect(read("outcomes.csv", `arm,instance_id,resolved,cost\n${rows}`)).rejects.toThrow(message);
  });

  test("an accent is the same whether or not it is composed", async () => {
    const { outcomes } = await read("outcomes.csv", "arm,instance_id,resolved\n\u00e9,t-1,1\ne\u0301,t-2,1");
    expect(outcomes.map(({ arm }) => arm)).toEqual(["\u00e9", "\u00e9"]);
  });

  test("refuses too many lines, and too long a one", () => {
    const refused = (rows) => () => delimitedRows(`instance_id,resolved\n${rows}`, "f");
    expect(refused("t,1\n".repeat(1_100_000))).toThrow("over the limit of 1100000 lines");
    expect(refused(",".repeat(1_000_001))).toThrow("f:2 is over the limit");
  });

  test("any text is read or refused", () => {
    const pieces = fc.constantFrom(",", ";", '"', "\n", "\r", " ", "1", "0,5", "true", "t", "__proto__", "$");
    const property = fc.property(fc.array(pieces, { maxLength: 20 }), (parts) => {
      try {
        outcomesOf(delimitedRows(`instance_id,resolved,cost\n${parts.join("")}`, "f"), "f");
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });

  test("an arm that lacks a task is unfinished, and our own CSV reads back", async () => {
    using folder = userFolder({ "gap.csv": "arm,instance_id,resolved\na,t-1,1\na,t-2,0\nb,t-1,1" });
    expect((await report("gap.csv", { root: folder.path })).arms).toMatchObject([
      { rate: 0.5 },
      { rate: null, bounds: [0.5, 1] },
    ]);
    folder.write("trials.csv", await rendered("published", "csv"));
    expect((await report("trials.csv", { root: folder.path })).arms).toMatchObject([
      { resolved: 82 },
      { resolved: 85 },
    ]);
    expect((await folder.run("report", "gap.csv", "--out", "gap.csv")).code).toBe(2);
  });
});

describe("predictions", () => {
  const [one, two] = [
    { instance_id: "t-1", model_patch: "+a\r\n" },
    { instance_id: "t-2", model_patch: null },
  ];

  test.each([
    ["preds.json", { "t-1": one, "t-2": two }],
    ["preds.json", [one, two]],
    ["preds.jsonl", `\ufeff${JSON.stringify(one)}\r\n\r\n${JSON.stringify(two)}`],
  ])("in %s", async (file, content) => {
    expect(Object.fromEntries((await read(file, content)).patches.map(({ task, patch }) => [task, patch]))).toEqual({
      "t-1": "+a\r\n",
      "t-2": "",
    });
  });

  test.each([
    [[one, one], /duplicate of t-1/],
    [`{"t-1": ${JSON.stringify(one)}, "t-1": ${JSON.stringify(one)}}`, /duplicate of t-1/],
    [[one, { instance_id: "t-2" }], /row 2 needs/],
  ])("refuses %j", async (content, message) => {
    await expect(read("preds.json", content)).rejects.toThrow(message);
  });

  test("refuses a patch past the limit", async () => {
    await expect(read("preds.json", [{ ...one, model_patch: "+".repeat(50_000_001) }])).rejects.toThrow("of 50 MB");
  });
});

test("a name stays text in every format", async () => {
  const name = "=1+1 <img src=x> [a](http://a.test) | \\input{x} 50%_&\x1b[2J\u202e\nnext";
  using folder = userFolder({ "names.json": [{ arm: name, instance_id: "@SUM(1)", resolved: true }] });
  const as = (format) => rendered("names.json", format, { root: folder.path });
  const [table, md, latex, csv, raw] = await Promise.all(["table", "md", "latex", "csv", "json"].map(as));
  for (const text of [table, md, latex, csv, raw]) expect(text).not.toMatch(/[^\P{Cc}\n]|\u202e|^next/mu);
  expect(md).toContain(String.raw`\<img src=x\> \[a\](http\://a.test) \| \\input`);
  expect(latex).toContain(String.raw`\textbackslash{}input\{x\} 50\%\_\&`);
  expect(parse(csv)[1].slice(0, 2)).toEqual([expect.stringMatching(/^'=1\+1/), "'@SUM(1)"]);
  expect(JSON.parse(raw).arms[0].name).toBe(name);
});

test("figures round as a reader would, and a small cost is not shown as nothing", () => {
  expect([23 / 80, 1, 0].map(percent)).toEqual(["28.8%", "100.0%", "0.0%"]);
  expect([0.265, 0.05, 0.0004, 0, null].map(dollars)).toEqual(["$0.27", "$0.050", "$0.00040", "$0.00", "unknown"]);
});
