import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadDataset } from "../../src/tasks/dataset.ts";
import { drawSample, stratify } from "../../src/tasks/sample.ts";
import { refusalOf } from "./support.ts";

const DATA = process.env.SWETRIAL_TEST_DATA;
const NONE = { formal: [], tuning: [] };

const strataOf = (sizes) =>
  sizes.map((size, stratum) => [`s${stratum}`, Array.from({ length: size }, (_, index) => `s${stratum}-${index}`)]);
const inStratum = (ids, [stratum]) => ids.filter((id) => id.startsWith(`${stratum}-`)).length;

test.skipIf(!DATA)("seed 20261104 gives the published study's tasks (skipped without SWETRIAL_TEST_DATA)", async () => {
  const { tasks } = await loadDataset(".", { source: join(DATA, "verified.parquet") });
  const { formal, tuning } = JSON.parse(readFileSync(join(DATA, "published/sample.json"), "utf8"));
  const request = { seed: 20261104, formal: 100, tuning: 20 };
  expect(drawSample(request, stratify(tasks.values(), "repo"), NONE)).toEqual({ formal, tuning });
});

test("the splits are apart and of the sizes asked for, and each stratum has its share", () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 8 });
  const property = fc.property(sizes, fc.integer(), fc.nat(), fc.nat(), (sizes, seed, a, b) => {
    const [strata, total] = [strataOf(sizes), sizes.reduce((sum, size) => sum + size)];
    const request = { seed, formal: 1 + (a % total), tuning: b % (total - (a % total)) };
    const { formal, tuning } = drawSample(request, strata, NONE);
    expect([formal.length, tuning.length]).toEqual([request.formal, request.tuning]);
    expect(new Set([...formal, ...tuning]).size).toBe(request.formal + request.tuning);
    const left = strata.filter((stratum) => inStratum(formal, stratum) < stratum[1].length);
    for (const stratum of strata) {
      expect(Math.abs(inStratum(formal, stratum) - (request.formal * stratum[1].length) / total)).toBeLessThan(1);
    }
    if (request.tuning >= left.length) expect(left.every((stratum) => inStratum(tuning, stratum) > 0)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("over many seeds, a task of a tiny stratum is drawn as often as any other", () => {
  const strata = strataOf([1, 2, 17]);
  const drawn = Array.from({ length: 2000 }, (_, seed) => drawSample({ seed, formal: 5, tuning: 0 }, strata, NONE));
  for (const id of strata.flatMap(([, ids]) => ids)) {
    const share = drawn.filter(({ formal }) => formal.includes(id)).length / drawn.length;
    expect(Math.abs(share - 0.25)).toBeLessThan(0.04);
  }
});

test("a listed split is kept, and the other is drawn around it", () => {
  const request = { seed: 1, formal: 2, tuning: ["s0-1"] };
  expect(drawSample(request, strataOf([3]), NONE)).toEqual({ formal: ["s0-0", "s0-2"], tuning: ["s0-1"] });
});

test.each([
  [{ formal: 4, tuning: 0 }, "sample.formal asks for 4 tasks, but the dataset has 3"],
  [{ formal: 3, tuning: 1 }, "sample.tuning asks for 1 tasks, but the dataset has 0 that have never been in the other"],
  [{ formal: ["s0-9"], tuning: 0 }, "s0-9, which the dataset lacks"],
  [{ formal: ["s0-1", "s0-1"], tuning: 0 }, "s0-1 twice"],
  [{ formal: ["s0-1"], tuning: ["s0-1"] }, "A task stays in one split"],
  [{ formal: [], tuning: 0 }, "lists no task"],
])("the sample %j is refused", async (request, message) => {
  expect(await refusalOf(() => drawSample({ seed: 1, ...request }, strataOf([3]), NONE))).toContain(message);
});

test("a formal task that is added to sample.tuning is that list's fault", async () => {
  const formal = ["s0-0", "s0-1"];
  const redraw = () => drawSample({ seed: 1, formal, tuning: ["s0-1"] }, strataOf([3]), { formal, tuning: [] });
  expect(await refusalOf(redraw)).toMatch(/^sample\.tuning lists s0-1, which the formal split has.* Take it off/);
});

test("a task that has been tried can enter tuning, but not the formal split", async () => {
  const draw = (formal, tuning) => drawSample({ seed: 1, formal, tuning }, strataOf([3]), NONE, ["s0-1"]);
  expect(draw(2, 1)).toEqual({ formal: ["s0-0", "s0-2"], tuning: ["s0-1"] });
  expect(await refusalOf(() => draw(3, 0))).toContain("has 2 that have never been in the other split or been tried");
  expect(await refusalOf(() => draw(["s0-1"], 0))).toContain("sample.formal lists s0-1, which has been tried");
});
