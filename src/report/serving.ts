import { type Interval, sum } from "../analysis/intervals.ts";
import { rateOf } from "../analysis/rates.ts";
import { servingNotices } from "../analysis/serving.ts";
import { type FinishedTrial, runsOf, type Sample } from "../analysis/trials.ts";
import type { ServedMeasures } from "../formats/measures.ts";
import { addServing, NO_SERVING } from "../formats/serving.ts";
import { counted, dollars, percentRange } from "../text/figures.ts";

/** A gateway rounds each charge. */
const CHARGE_TOLERANCE = 0.01;

/** What the provider did to a row, as the report's JSON holds it. */
export interface ServingReport {
  /** Trials that ended because the provider refused a request. Their patches were graded as they stood. */
  refused: number;
  /** The rate if every refused trial had failed, and if every one had resolved. Null where none was refused. */
  refused_bounds: Interval | null;
  /** Who answered, by the replies' own words. `charged` is what a gateway stated, in US dollars. */
  served: { models: string[]; hosts: string[]; tiers: string[]; charged: number | null };
}

export function servingReport(row: Sample): ServingReport {
  const answered = row.trials.filter(({ exit_reason }) => exit_reason !== "refused");
  const refused = row.trials.length - answered.length;
  const { models, hosts, tiers, charged, charged_calls } = servingOf(row.trials.flatMap(runsOf));
  return {
    refused,
    refused_bounds: refused > 0 ? rateOf({ ...row, trials: answered }).bounds : null,
    served: { models, hosts, tiers, charged: charged_calls > 0 ? charged : null },
  };
}

/** What a reader must know of the provider's part in a row's figures. */
export function providerNotices(row: Sample & { name: string }): string[] {
  const runs = row.trials.flatMap(runsOf);
  const { refused, refused_bounds } = servingReport(row);
  const refusals = refused_bounds && [
    `The provider refused ${counted(refused, "trial")} of ${row.name}, graded as far as the work had come. ` +
      `With that outcome unknown, the rate is within ${percentRange(refused_bounds)}.`,
  ];
  return [...(refusals ?? []), ...servingNotices(row.name, servingOf(runs)).values(), ...chargeNotices(row.name, runs)];
}

function servingOf(runs: readonly FinishedTrial[]) {
  return runs
    .map(({ measures }) => (measures as ServedMeasures | null)?.serving ?? NO_SERVING)
    .reduce(addServing, NO_SERVING);
}

/** Only a run with a charge for every call, and a cost of ours, can be compared. */
function chargeNotices(name: string, runs: readonly FinishedTrial[]): string[] {
  const comparable = runs.filter(({ cost, measures }) => {
    const calls = sum(Object.values(measures?.usage ?? {}).map((purpose) => purpose.calls));
    return cost !== null && calls > 0 && (measures as ServedMeasures | null)?.serving?.charged_calls === calls;
  });
  const [ours, { charged }] = [sum(comparable.map(({ cost }) => cost ?? 0)), servingOf(comparable)];
  if (Math.abs(charged - ours) <= CHARGE_TOLERANCE * ours) return [];
  const scope = comparable.length < runs.length ? `${counted(comparable.length, "trial")} of ${name}` : name;
  return [`The provider charged ${dollars(charged)} for ${scope}, where the plan's prices give ${dollars(ours)}.`];
}
