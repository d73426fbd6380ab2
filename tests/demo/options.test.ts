import fc from "fast-check";
import { expect, test } from "vitest";
import { exportArm } from "../../src/api/export.ts";
import { refuseToOverwrite } from "../../src/api/output.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { parsePrices } from "../../src/cli/report.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { userFolder } from "../support/cli.ts";

test("a program's mistyped option is refused, and never taken for another choice", async () => {
  await expect(exportArm("x", { format: "predictions" })).rejects.toThrow("one of: preds, atif, leaderboard");
  await expect(exportArm("x", { format: "preds", split: "Formal" })).rejects.toThrow("The option split is wrong");
  await expect(report("published", { prices: [{ input: 4, output: 20 }] })).rejects.toThrow("prices.0.cached_input");
  await expect(renderReport(await report("published"), "pdf")).rejects.toThrow(Refusal);
});

test("--prices gives the four prices that were written, or is refused", () => {
  const rates = { input: 4, cached_input: 0.4, cache_write: 4, output: 20 };
  expect(parsePrices("qwen3:8b: input=4, cached_input=.4, output=20")).toEqual({ ...rates, model: "qwen3:8b" });
  for (const text of ["input=4,input=0.4,output=20", "input=4=5,output=20", "input=4,5,output=20", "input=4"]) {
    expect(() => parsePrices(text), text).toThrow(Refusal);
  }

  const pair = fc.tuple(fc.constantFrom(...Object.keys(rates), "x"), fc.constantFrom("4", "0.4", "", "-1", "1.2.3"));
  const holds = fc.property(fc.array(pair, { maxLength: 4 }), (pairs) => {
    let parsed: object;
    try {
      parsed = parsePrices(pairs.map((one) => one.join("=")).join(","));
    } catch (error) {
      return error instanceof Refusal;
    }
    return pairs.every(([name, price]) => price !== "" && parsed[name] === Number(price));
  });
  fc.assert(holds, { seed: 1, numRuns: 2000 });
});

test("--out cannot overwrite any file of the record", () => {
  using folder = userFolder({ "preregistration/x/tried.json": {} });
  const files = [
    "preregistration/x/tried.json",
    "results/x/unfinished.json",
    "results/x/index.jsonl",
    "results/x/try/a",
  ];
  for (const file of files) expect(() => refuseToOverwrite(`${folder.path}/${file}`), file).toThrow(Refusal);
  expect(() => refuseToOverwrite(`${folder.path}/results/x/report.html`)).not.toThrow();
});
