import { expect, test } from "vitest";
import { compare } from "../../src/analysis/comparisons.ts";
import { trialOf } from "../../src/analysis/trials.ts";
import { conclusionOf, skewNotices } from "../../src/report/conclusion.ts";

function pairing(onlyArm, onlyBaseline, more = {}) {
  const tasks = Array.from({ length: 100 }, (_, index) => `t${index}`);
  const arm = (name, resolves) => ({
    name,
    tasks,
    repeats: 1,
    trials: tasks.map((task, index) => trialOf({ task, resolved: resolves(index) })),
  });
  const [a, b] = [arm("a", (index) => index < onlyArm), arm("b", (index) => index >= 100 - onlyBaseline)];
  return { arm: a, baseline: b, margin: null, standing: "registered", ...more };
}

const first = (...pairings) => conclusionOf(compare(pairings)[0]);

test("a test that fails is never read as equality", () => {
  expect(first(pairing(4, 7, { margin: 0.1 }))).toBe(
    "a is not shown to differ from b (-3.0 points, 95% interval -10.5 to +4.0, p = 0.549); " +
      "a loss of 10 points or more is not ruled out.",
  );
});

test("a difference, and non-inferiority, are claimed where they are shown", () => {
  expect(first(pairing(1, 30))).toMatch(/^a resolves fewer tasks than b .*p < 0.0001\)\.$/);
  expect(first(pairing(5, 5, { margin: 0.1 }))).toMatch(/it is non-inferior: a loss of 10 points or more is ruled out/);
});

test("Holm's correction covers the registered comparisons, finished or not, and no others", () => {
  const unfinished = pairing(0, 0, { margin: 0.1 });
  unfinished.arm.trials.pop();
  expect(first(pairing(6, 0), pairing(0, 0, { standing: "exploratory" }))).toMatch(/^a resolves more .* p = 0.0313/);
  expect(first(pairing(6, 0), unfinished)).toMatch(/not shown to differ .*Holm-adjusted p = 0.0625/);
  expect(first(pairing(4, 6, { margin: 0.1 }))).toContain("it is non-inferior");
  expect(first(pairing(4, 6, { margin: 0.1 }), unfinished)).toContain("not ruled out after Holm's correction");
  expect(first(unfinished)).toBe("a against b has no conclusion (1 of 100 tasks not finished in both).");
});

test("with repeats, non-inferiority that rests on the t test alone gets a warning", () => {
  const losing = (tasks) => {
    const { arm, baseline, ...rest } = pairing(0, tasks, { margin: 0.1 });
    const twice = (one) => ({
      ...one,
      repeats: 2,
      trials: one.trials.flatMap((trial) => [trial, { ...trial, repeat: 2 }]),
    });
    return compare([{ ...rest, arm: twice(arm), baseline: twice(baseline) }])[0];
  };
  // An arm that truly loses 10% of the tasks loses 5 or fewer of 100 with a chance of 5.8%.
  expect(losing(5)).toMatchObject({ non_inferior: true, p_margin: expect.closeTo(0.0123, 4) });
  expect(skewNotices(losing(5))).toEqual([expect.stringMatching(/^Weak evidence: a is non-inferior to b/)]);
  expect(losing(0).non_inferior).toBe(true);
  expect(skewNotices(losing(0))).toEqual([]);
  // If 10% of the tasks lose, at most 2 of 100 do so with a chance of 0.19%.
  expect(losing(2).p_margin_skewed).toBeCloseTo(0.00194, 5);
  expect(skewNotices(losing(2))).toEqual([]);
});
