import { servingNotices } from "../analysis/serving.ts";
import { type FinishedTrial, runsOf, type Sample } from "../analysis/trials.ts";
import { sum } from "../formats/numbers.ts";
import { addServing, NO_SERVING } from "../formats/serving.ts";
import { counted, dollars } from "../text/figures.ts";

/** A gateway rounds each charge. */
const CHARGE_TOLERANCE = 0.01;

/** Who answered a row's calls, as the replies stated it. `charged` is what a gateway billed, in US dollars. */
export interface ServingReport {
  served: { models: string[]; hosts: string[]; tiers: string[]; charged: number | null };
}

export function servingReport(row: Sample): ServingReport {
  const { models, hosts, tiers, charged, charged_calls } = servingOf(row.trials.flatMap(runsOf));
  return { served: { models, hosts, tiers, charged: charged_calls > 0 ? charged : null } };
}

/** What a reader must know of the provider's part in a row's figures. */
export function providerNotices(row: Sample & { name: string }): string[] {
  const runs = row.trials.flatMap(runsOf);
  return [...servingNotices(row.name, servingOf(runs)).values(), ...chargeNotices(row.name, runs)];
}

function servingOf(runs: readonly FinishedTrial[]) {
  return runs.map(({ measures }) => measures?.serving ?? NO_SERVING).reduce(addServing, NO_SERVING);
}

/** Only a run with a charge for every call, and a cost of ours, can be compared. */
function chargeNotices(name: string, runs: readonly FinishedTrial[]): string[] {
  const comparable = runs.filter(({ cost, measures }) => {
    const calls = sum(Object.values(measures?.usage ?? {}).map((purpose) => purpose.calls));
    return cost !== null && calls > 0 && measures?.serving?.charged_calls === calls;
  });
  const [ours, { charged }] = [sum(comparable.map(({ cost }) => cost ?? 0)), servingOf(comparable)];
  if (Math.abs(charged - ours) <= CHARGE_TOLERANCE * ours) return [];
  const scope = comparable.length < runs.length ? `${counted(comparable.length, "trial")} of ${name}` : name;
  return [`The provider charged ${dollars(charged)} for ${scope}, where the plan's prices give ${dollars(ours)}.`];
}
