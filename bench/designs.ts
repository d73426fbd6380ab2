// Do strata from earlier outcomes and planned looks keep their error rates, and what do they save? All of it is
// simulated, from fixed seeds. With --outcomes FILE, a table of real systems' verdicts is resampled too.
import { parseArgs } from "node:util";
import { AT_THE_MARGIN, EQUAL_ARMS, simulateLooks, UNEQUAL_ARMS } from "../rig/simulated-looks.ts";
import { AWKWARD_STRATA, simulateStrata } from "../rig/simulated-strata.ts";
import { looksOnSystems, readSystems, strataOnSystems } from "../rig/simulated-systems.ts";
import { markdownTable } from "../src/text/markdown.ts";

const { values } = parseArgs({
  options: { outcomes: { type: "string" }, runs: { type: "string", default: "10000" } },
});
const runs = Number(values.runs);
const LEAST_COVERAGE = 0.94;
const failures: string[] = [];

const percent = (share: number) => (100 * share).toFixed(1);
const simulationError = (share: number) => 3 * Math.sqrt((share * (1 - share)) / runs);

function coverage(name: string, share: number): string {
  if (share < LEAST_COVERAGE) failures.push(`${name}: coverage of ${percent(share)}%`);
  return percent(share);
}

function errorRate(name: string, share: number, level: number): string {
  if (share > level + simulationError(level)) failures.push(`${name}: an error rate of ${percent(share)}%`);
  return percent(share);
}

function print(title: string, header: string[], rows: (string | number)[][]): void {
  console.log(`${title}\n\n${markdownTable(header, rows)}\n`);
}

print(
  "Strata, on made-up pools of tasks",
  ["Case", "Tasks", "Plain width", "Width", "Coverage", "At its worst rate"],
  AWKWARD_STRATA.map((one) => {
    const found = simulateStrata(one, runs);
    const widths = [found.plainWidth, found.width].map(percent);
    return [one.name, one.tasks, ...widths, coverage(one.name, found.coverage), percent(found.worst)];
  }),
);

print(
  "Looks, on made-up arms",
  ["Case", "Tasks", "Level", "False claims", "With no looks", "Difference covered", "Rate covered", "With no looks"],
  [...EQUAL_ARMS, ...AT_THE_MARGIN, ...UNEQUAL_ARMS].map((one) => {
    const found = simulateLooks(one, runs);
    const [level, claims, withoutLooks] = one.margin
      ? [0.025, found.nonInferior, found.nonInferiorWithoutLooks]
      : [0.05, found.differs, found.differsWithoutLooks];
    const errors = UNEQUAL_ARMS.includes(one)
      ? ["", "", ""]
      : [percent(level), errorRate(one.name, claims, level), percent(withoutLooks)];
    const rates = [found.rateCovered, found.rateCoveredWithoutLooks].map(percent);
    return [one.name, one.tasks, ...errors, coverage(one.name, found.differenceCovered), ...rates];
  }),
);

if (values.outcomes) {
  const systems = await readSystems(values.outcomes);
  const judged = `${systems.later.length} later systems`;
  print(
    `Strata from ${systems.earlier} earlier systems, judged on ${judged}`,
    [
      "Tasks",
      "Plain width",
      "Expected",
      "Width",
      "Effective tasks",
      "Coverage",
      "Of an endless pool",
      "Variance left of a rate",
      "Of a paired difference",
    ],
    [20, 50, 100, 200].map((tasks) => {
      const found = strataOnSystems(systems, tasks, runs / 5);
      const covered = [found.coverage, found.poolCoverage].map((share) => coverage(`${tasks} real tasks`, share));
      const widths = [found.plainWidth, found.expectedWidth, found.width].map(percent);
      return [
        tasks,
        ...widths,
        Math.round(found.effective),
        ...covered,
        ...[found.rateVariance, found.pairedVariance].map(percent),
      ];
    }),
  );
  print(
    `Five looks, on every pair of ${judged}`,
    [
      "Tasks",
      "Margin",
      "Trials used",
      "Settled",
      "With no looks",
      "Difference covered",
      "Rate covered",
      "False differences",
      "False non-inferiority",
    ],
    [100, systems.ids.length].flatMap((tasks) =>
      [undefined, 0.1].map((margin) => {
        const found = looksOnSystems(systems, { tasks, margin }, runs / 20);
        const name = `${tasks} real tasks`;
        return [
          tasks,
          margin ? `${100 * margin} points` : "none",
          ...[found.used, found.settled, found.settledWithoutLooks].map(percent),
          ...[found.differenceCovered, found.rateCovered].map((share) => coverage(name, share)),
          margin ? "" : errorRate(name, found.falseClaims, 0.05),
          margin ? errorRate(name, found.falseClaims, 0.025) : "",
        ];
      }),
    ),
  );
}

for (const failure of failures) console.error(failure);
process.exitCode = failures.length > 0 ? 1 : 0;
