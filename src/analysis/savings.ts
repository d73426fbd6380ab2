import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";
import { isSettled } from "../formats/look.ts";
import type { Differences } from "./differences.ts";
import { judge, type Levels, type LookPlace, levelsAt, ordinaryPValues } from "./looks.ts";
import { ASSUMPTIONS } from "./power.ts";

// What planned looks are expected to save, found by running their rule on simulated verdicts.

const RUNS = 2000;
/** Bounds the time for a very large sample, whose runs differ less. */
const MOST_TASKS_IN_ALL = 1_000_000;

type LookSchedule = Omit<LookPlace, "number">;

/** Gives a function that takes one comparison through the design's looks, and tells of the look that ends it. */
export function lookingAt(design: LookSchedule, margin: number | null) {
  const levels = design.sizes.map((_, look) => levelsAt({ ...design, number: look + 1 }));
  return ({ values, test }: Differences) => {
    for (let number = 1; ; number++) {
      const seen = { values: values.slice(0, design.sizes[number - 1]), test };
      const found = judge(ordinaryPValues(seen, margin), levels[number - 1] as Levels);
      if (isSettled(found) || number === levels.length) return { number, seen, ...found };
    }
  };
}

/** For an arm that is `difference` above its baseline: the share of its trials that run, and the chance that it is settled. */
export function expectedUse(design: LookSchedule, margin: number | null, difference: number) {
  const tasks = Math.max(...design.sizes);
  const discordance = Math.max(ASSUMPTIONS.discordance, difference);
  const random = xoroshiro128plus(1);
  const taskDifference = () => {
    const draw = uniformFloat64(random);
    if (draw >= discordance) return 0;
    return draw < (discordance + difference) / 2 ? 1 : -1;
  };
  const endOf = lookingAt(design, margin);
  const runs = Math.min(RUNS, Math.ceil(MOST_TASKS_IN_ALL / tasks));
  let [used, settled] = [0, 0];
  for (let run = 0; run < runs; run++) {
    const end = endOf({ values: Array.from({ length: tasks }, taskDifference), test: "mcnemar" });
    used += end.seen.values.length;
    settled += Number(isSettled(end));
  }
  return { used: used / tasks / runs, settled: settled / runs };
}
