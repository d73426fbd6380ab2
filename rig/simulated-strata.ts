import { type Interval, wilson } from "../src/analysis/intervals.ts";
import { stratifiedInterval } from "../src/analysis/strata.ts";
import { mean, sum } from "../src/formats/numbers.ts";
import { type Random, seeded, times } from "./simulated.ts";

/** An endless pool of tasks. Each stratum has its size in the dataset, and its tasks' chances of being resolved. */
type Pool = { size: number; chances: number[] }[];

interface StrataCase {
  name: string;
  tasks: number;
  /** Coverage swings with the true rate, so each case is tried at several. */
  pools: Pool[];
  repeats?: number;
  /** The chance that a sampled task is excluded, by stratum. */
  excluded?: number[];
}

const equalStrata = (...chances: number[]): Pool => chances.map((chance) => ({ size: 100, chances: [chance] }));
const from = (low: number, high: number, make: (rate: number) => Pool) =>
  times(10, (step) => make(low + ((high - low) * step) / 9));

const useless = (rate: number) => equalStrata(rate, rate, rate, rate, rate);
const rare = (rate: number) => equalStrata(0, 0, 0, rate, 4 * rate);
const sharp = (slip: number) => equalStrata(0, 0, 1 - slip, 1 - slip, 1 - slip);
const graded = (shift: number) => equalStrata(0.05 + shift, 0.3 + shift, 0.6 + shift, 0.8 + shift, 0.98);
const reversed = (pool: Pool) => pool.map(({ size, chances }) => ({ size, chances: chances.map((one) => 1 - one) }));
const tiny = (rate: number): Pool => [2, 3, 5, 10, 480].map((size) => ({ size, chances: [size > 10 ? rate : 1] }));
const mixed = (shift: number) =>
  graded(shift).map(({ size, chances }) => ({ size, chances: [...chances, ...chances, 0, 1] }));

export const AWKWARD_STRATA: StrataCase[] = [
  ...[100, 20].flatMap((tasks) => [
    { name: "Useless strata, rates of 10–50%", tasks, pools: from(0.1, 0.5, useless) },
    { name: "Useless strata, rates of 0.5–5%", tasks, pools: from(0.005, 0.05, useless) },
    { name: "Rates of 0.5–8%, all in two strata", tasks, pools: from(0.005, 0.08, rare) },
    { name: "Rates of 92–99.5%", tasks, pools: from(0.005, 0.08, rare).map(reversed) },
    { name: "Nearly unanimous strata", tasks, pools: from(0.005, 0.25, sharp) },
    { name: "Two nearly unanimous strata", tasks, pools: from(0.005, 0.3, (slip) => equalStrata(0, 1 - slip)) },
    { name: "Strata of 2, 3, 5, 10 and 480 tasks", tasks, pools: from(0.1, 0.6, tiny) },
    { name: "Three repeats", tasks, repeats: 3, pools: from(0, 0.15, mixed) },
  ]),
  {
    name: "A tenth of the tasks excluded",
    tasks: 100,
    excluded: [0.1, 0.1, 0.1, 0.1, 0.1],
    pools: from(0, 0.15, graded),
  },
  { name: "Half of one stratum excluded", tasks: 100, excluded: [0.5], pools: from(0, 0.15, graded) },
];

/** The mean width and the coverage over a case's pools, and the coverage in the worst of them. */
export function simulateStrata(one: StrataCase, runs: number) {
  const random = seeded(one.name + one.tasks);
  const byPool = one.pools.map((pool) => {
    const weights = pool.map(({ size }, stratum) => size * (1 - (one.excluded?.[stratum] ?? 0)));
    const truth = sum(pool.map(({ chances }, stratum) => mean(chances) * (weights[stratum] ?? 0))) / sum(weights);
    const covers = ([low, high]: Interval) => Number(low <= truth && truth <= high);
    const samples = times(runs, () => {
      const strata = drawStrata(one, pool, random);
      const means = strata.flatMap((stratum) => stratum.means);
      return { ...stratifiedInterval(strata), plain: wilson(sum(means), means.length) };
    });
    return {
      coverage: mean(samples.map(({ ci }) => covers(ci))),
      width: mean(samples.map(({ ci }) => ci[1] - ci[0])),
      plainWidth: mean(samples.map(({ plain }) => plain[1] - plain[0])),
    };
  });
  const overall = (field: keyof (typeof byPool)[number]) => mean(byPool.map((result) => result[field]));
  const worst = Math.min(...byPool.map(({ coverage }) => coverage));
  return { coverage: overall("coverage"), worst, width: overall("width"), plainWidth: overall("plainWidth") };
}

/** Shares the places out as the real draw does: in proportion, from a random start. */
function drawStrata({ tasks, repeats = 1, excluded }: StrataCase, pool: Pool, random: Random) {
  const total = sum(pool.map(({ size }) => size));
  let reached = random();
  return pool.map(({ size, chances }, stratum) => {
    const places = Math.floor(reached + (tasks * size) / total) - Math.floor(reached);
    reached += (tasks * size) / total;
    const taskMean = () => {
      const chance = chances[Math.floor(random() * chances.length)] ?? 0;
      return mean(times(repeats, () => Number(random() < chance)));
    };
    return { size, means: times(places, taskMean).filter(() => random() >= (excluded?.[stratum] ?? 0)) };
  });
}
