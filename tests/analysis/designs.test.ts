import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { AT_THE_MARGIN, EQUAL_ARMS, simulateLooks } from "../../rig/simulated-looks.ts";
import { AWKWARD_STRATA, simulateStrata } from "../../rig/simulated-strata.ts";
import { looksOnSystems, readSystems, strataOnSystems } from "../../rig/simulated-systems.ts";
import { boundaries, nominalLevel, repeatedP } from "../../src/analysis/boundaries.ts";
import { wilson } from "../../src/analysis/intervals.ts";
import { stratifiedInterval } from "../../src/analysis/strata.ts";

const DATA = process.env.SWETRIAL_TEST_DATA;
const equalShares = (looks) => Array.from({ length: looks }, (_, look) => (look + 1) / looks);
const near = (values, digits) => values.map((value) => expect.closeTo(value, digits));

// The expected values are the output of reference.R.
describe("against rpact 4.4.0", () => {
  test.each([
    [equalShares(2), 0.025, [2.96259, 1.9686]],
    [equalShares(2), 0.025 / 3, [3.55266, 2.39689]],
    [equalShares(3), 0.025, [3.7103, 2.51143, 1.99305]],
    [equalShares(3), 0.025 / 3, [4.42213, 3.02798, 2.41181]],
    [equalShares(5), 0.025, [4.87688, 3.35701, 2.68028, 2.28982, 2.03103]],
    [equalShares(5), 0.025 / 3, [5.78387, 4.01073, 3.2165, 2.75117, 2.44112]],
    [[6 / 22, 12 / 22, 17 / 22, 1], 0.025, [4.13548, 2.82016, 2.32547, 2.02127]],
    [[6 / 22, 12 / 22, 17 / 22, 1], 0.025 / 3, [4.91786, 3.38661, 2.79776, 2.43322]],
    [equalShares(10), 0.025, [6.99135, 4.87689, 3.92968, 3.36708, 2.98933, 2.71481, 2.50408, 2.33583, 2.1975, 2.08118]],
  ])("the boundaries at %j, one-sided at %f", (shares, alpha, expected) => {
    expect(boundaries(shares, alpha)).toEqual(near(expected, 4));
  });

  test("repeated p-values", () => {
    const ordinary = [0.000782701, 0.000920461, 0.00184597, 0.00376749, 0.0178505];
    const repeated = ordinary.map((p, look) => repeatedP(equalShares(5).slice(0, look + 1), p));
    expect(repeated).toEqual(near([0.133066, 0.0361156, 0.016119, 0.0101624, 0.020977], 5));
  });
});

test("levels too small for a normal quantile still rise from look to look, and p-values stay within 0 and 1", () => {
  const z = boundaries(equalShares(20), 0.025 / 100);
  expect(z).toEqual(z.toSorted((a, b) => b - a));
  expect(nominalLevel([0.05], 0.025)).toBeGreaterThan(0);
  expect(repeatedP([0.05, 0.1], 0)).toBeLessThan(1e-11);
  expect(repeatedP(equalShares(5), 1)).toBe(1);
});

describe("a stratified interval", () => {
  const stratum = (size, resolved, tasks) => ({
    size,
    means: Array.from({ length: tasks }, (_, task) => Number(task < resolved)),
  });

  test("is Wilson's at the effective size", () => {
    const { ci, effective_tasks } = stratifiedInterval([stratum(250, 10, 50), stratum(250, 45, 50)]);
    // 0.55 × 0.45 × 100² / (8 + 4.5 + 2 × 0.25), times (1.95996 / 1.98422)² for Student's t.
    expect(effective_tasks).toBeCloseTo(185.76, 2);
    expect(ci).toEqual(near(wilson(0.55 * effective_tasks, effective_tasks), 9));
  });

  test("earns at most three times its tasks from unanimous strata, and nothing where they are tiny", () => {
    expect(stratifiedInterval([stratum(250, 0, 50), stratum(250, 50, 50)]).effective_tasks).toBeLessThan(300);
    expect(stratifiedInterval([stratum(250, 0, 3), stratum(250, 3, 3)])).toMatchObject({ effective_tasks: 6 });
    expect(stratifiedInterval([stratum(250, 50, 50), stratum(250, 50, 50)]).ci).toEqual(wilson(100, 100));
  });

  test("loses its credit where exclusions empty a stratum", () => {
    const strata = [stratum(100, 0, 0), stratum(200, 4, 40), stratum(200, 38, 40)];
    expect(stratifiedInterval(strata).effective_tasks).toBeLessThan(80);
  });
});

// bench/designs.ts runs the same cases many more times, and holds them to tighter limits.
describe("seeded simulations", () => {
  test.each(AWKWARD_STRATA)("strata: $name, $tasks tasks", (one) => {
    expect(simulateStrata(one, 200).coverage).toBeGreaterThan(0.94);
  });

  const small = ({ tasks }) => tasks <= 200;
  test.each(EQUAL_ARMS.filter(small))("looks claim a difference at most 5% of the time: $name, $tasks tasks", (one) => {
    const { differs, differenceCovered } = simulateLooks(one, 1000);
    expect(differs).toBeLessThan(0.065);
    expect(differenceCovered).toBeGreaterThan(0.935);
  });

  test.each(AT_THE_MARGIN.filter(small))("looks claim non-inferiority at most 2.5%: $name, $tasks tasks", (one) => {
    expect(simulateLooks(one, 1000).nonInferior).toBeLessThan(0.036);
  });

  test.skipIf(!DATA)("the savings on the leaderboard's systems (skipped without SWETRIAL_TEST_DATA)", async () => {
    const systems = await readSystems(join(DATA, "leaderboard.csv"));
    const strata = strataOnSystems(systems, 100, 100);
    expect(strata.width / strata.plainWidth).toBeLessThan(0.76);
    expect(Math.min(strata.coverage, strata.poolCoverage)).toBeGreaterThan(0.94);
    expect(strata.expectedWidth).toBeCloseTo(strata.width, 2);
    const looks = looksOnSystems(systems, { tasks: 500 }, 8);
    expect(looks.used).toBeLessThan(0.7);
    expect(looks.settled).toBeGreaterThan(looks.settledWithoutLooks - 0.02);
  });
});
