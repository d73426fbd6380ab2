import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";
import { describe, expect, test } from "vitest";
import { boundedInterval, boundedTest, quantile, tInterval, wilson } from "../../src/analysis/intervals.ts";
import { costRatioInterval, holm, mcnemar, nonInferiority, tango } from "../../src/analysis/paired.ts";
import { powerOf } from "../../src/analysis/power.ts";
import { mean } from "../../src/formats/numbers.ts";

const near = (values, digits = 9) => values.map((value) => expect.closeTo(value, digits));
const times = (length, make) => Array.from({ length }, (_, index) => make(index));

// The expected values are the output of reference.py.
describe("against SciPy and statsmodels", () => {
  test.each([
    [353, 500, 0.6646172591655972, 0.7442415125642432],
    [82, 100, 0.7333264161369926, 0.8829977450105364],
    [85, 100, 0.7671644040916763, 0.9069401471634337],
    [0, 20, 0, 0.1611251580528194],
    [20, 20, 0.8388748419471804, 1],
    [0, 1, 0, 0.7934506856227627],
    [1, 1, 0.2065493143772374, 1],
  ])("Wilson's interval for %i of %i", (resolved, tasks, low, high) => {
    expect(wilson(resolved, tasks)).toEqual(near([low, high]));
  });

  test.each([
    [500, 53, 25, 0.00203114037416273, 0.021901734, 0.091498324, 7.120109614e-15],
    [100, 4, 7, 0.548828125, -0.10452381, 0.039988994, 0.031544238664],
    [20, 0, 0, 1, -0.161125163, 0.161125158, 0.068018567752],
    [20, 20, 0, 1.9073486328125e-6, 0.677749686, 1, 3.824185773e-7],
    [20, 0, 5, 0.0625, -0.468700889, -0.048593559, 0.950676190768],
    [1, 1, 0, 1, -0.586901357, 1, 0.134462486996],
    [1, 0, 0, 1, -0.793450728, 0.793450686, 0.369441342556],
    [5000, 420, 350, 0.012846877889506513, 0.003129599, 0.024907731, 4.591215591e-76],
  ])("%i tasks, of which %i and %i are discordant", (tasks, onlyArm, onlyBaseline, p, low, high, pMargin) => {
    const pairs = { tasks, onlyArm, onlyBaseline };
    expect(mcnemar(pairs) / p).toBeCloseTo(1, 9);
    expect(tango(pairs)).toEqual(near([low, high], 6));
    expect(nonInferiority(pairs, 0.1) / pMargin).toBeCloseTo(1, 4);
  });

  test("Holm's correction, with a tie", () => {
    expect(holm([0.04, 0.01, 0.03, 0.01, 0.6])).toEqual(near([0.09, 0.05, 0.09, 0.05, 0.6]));
  });

  test("the t interval and test on each task's mean", () => {
    const differences = [1, -1, 2, 0, 0, 3, -2, 1, 0, 1, 3, -3, 2, 0, 1, 2, -1, 0, 3, 1].map((wins) => wins / 3);
    expect(boundedInterval(differences, [-1, 1])).toEqual(near([-0.0377946362125223, 0.47112796954584585]));
    expect(boundedTest(differences, -1, -0.1)).toBeCloseTo(0.008705170626901786, 9);
  });

  test("the bootstrap for a cost ratio, which gives the same interval every time", () => {
    const arm = times(200, (task) => 0.1 + (task % 7) / 10);
    const baseline = times(200, (task) => 0.2 + (task % 11) / 10);
    expect(costRatioInterval(arm, baseline)).toEqual(near([0.52024, 0.62567], 2));
    expect(costRatioInterval(arm, baseline)).toEqual(costRatioInterval(arm, baseline));
  });

  test("the power of 100 tasks", () => {
    const at = (margin) => powerOf(100, [{ arm: "a", baseline: "b", margin }]);
    expect(at(0.03).margins[0].power).toBeCloseTo(0.110085, 5);
    expect(at(0.1).margins[0].power).toBeCloseTo(0.670172, 5);
    expect(at(0.1).detectable).toBeCloseTo(0.109966, 3);
  });
});

describe("edge cases", () => {
  test("tasks that all agree do not give an interval of no width", () => {
    expect(boundedInterval([1, 1, 1, 1, 1, 1], [0, 1])).toEqual(near([0.025 ** (1 / 6), 1]));
    expect(boundedTest([0, 0, 0, 0, 0, 0], -1, -0.1)).toBeCloseTo(0.9 ** 6);
  });

  test("one task shows no spread", () => {
    expect(tInterval([3])).toBeNull();
    expect(boundedInterval([0.5], [0, 1])).toEqual([0, 1]);
    expect(costRatioInterval([1], [2])).toBeNull();
    expect(quantile([3], 0.5)).toBe(3);
  });

  test("a free baseline has no cost ratio", () => {
    expect(costRatioInterval([1, 1], [0, 0])).toBeNull();
  });

  test("five tasks can detect nothing, and more comparisons need a larger difference", () => {
    const comparison = { arm: "a", baseline: "b", margin: null };
    expect(powerOf(5, []).detectable).toBeNull();
    expect(powerOf(500, [comparison, comparison]).detectable).toBeGreaterThan(powerOf(500, [comparison]).detectable);
  });

  test.each([0.03, 0.1, 0.2])("the tasks needed for a margin of %f give about the power aimed at", (margin) => {
    const comparisons = [{ arm: "a", baseline: "b", margin }];
    const needed = powerOf(100, comparisons).margins[0].tasks_needed;
    expect(powerOf(needed, comparisons).margins[0].power).toBeCloseTo(0.8, 1);
  });
});

describe("simulated coverage", () => {
  const generator = xoroshiro128plus(7);
  const random = () => uniformFloat64(generator);
  const share = (runs, happens) => mean(times(runs, () => Number(happens())));
  const covers = ([low, high], truth) => low <= truth && truth <= high;
  const drawPairs = (tasks, arm, baseline) => {
    const draws = times(tasks, random);
    const onlyArm = draws.filter((draw) => draw < arm).length;
    return { tasks, onlyArm, onlyBaseline: draws.filter((draw) => draw > 1 - baseline).length };
  };
  const expectAbout95 = (coverage) => {
    expect(coverage).toBeGreaterThan(0.925);
    expect(coverage).toBeLessThan(0.975);
  };

  test("Wilson's interval", () => {
    expectAbout95(share(2000, () => covers(wilson(drawPairs(100, 0.82, 0).onlyArm, 100), 0.82)));
  });

  test("Tango's interval", () => {
    expectAbout95(share(2000, () => covers(tango(drawPairs(100, 0.1, 0.05)), 0.05)));
  });

  test("an arm exactly at its margin is called non-inferior about 2.5% of the time", () => {
    expect(share(4000, () => nonInferiority(drawPairs(100, 0.03, 0.13), 0.1) < 0.025)).toBeCloseTo(0.025, 1.7);
  });

  test("repeats of tasks that are mostly easy or mostly hard", () => {
    const taskMean = () => {
      const chance = random() < 0.7 ? 0.95 : 0.1;
      return share(5, () => random() < chance);
    };
    expectAbout95(share(1000, () => covers(boundedInterval(times(50, taskMean), [0, 1]), 0.695)));
  });

  test("the cost ratio, with skewed costs", () => {
    const coverage = share(150, () => {
      const sizes = times(60, () => -Math.log(1 - random()));
      const costs = (scale) => sizes.map((size) => scale * size * (0.5 + random()));
      return covers(costRatioInterval(costs(0.8), costs(1)), 0.8);
    });
    expect(coverage).toBeGreaterThan(0.88);
  });
});
