import { expect, test } from "vitest";
import { compare } from "../../src/analysis/comparisons.ts";
import { trialOf } from "../../src/analysis/trials.ts";
import { conclusionOf } from "../../src/report/conclusion.ts";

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
