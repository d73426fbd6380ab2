import type { Purpose } from "../formats/calls.ts";
import type { ConfigFile } from "../formats/config-file.ts";
import { pricesOf } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import type { JournalEvent } from "../formats/journal.ts";
import { eventsOf, sinceRestart } from "../formats/journal.ts";
import type { Prices } from "../formats/model.ts";
import type { Result } from "../formats/result.ts";
import { costDue } from "../formats/spend.ts";
import { readTrialEvents } from "./trial-events.ts";

export interface PricedResult extends Result {
  /** At these prices, the trial's cost limit would have ended it at another step. */
  cost_limit_moved?: boolean;
}

/** A journal's events with each call at these prices, which may not be those that it ran under. */
export function atPrices(events: readonly JournalEvent[], prices: Prices | null): JournalEvent[] {
  return events.map((event) => (event.type === "call" ? { ...event, cost: costDue(event, prices) } : event));
}

/** A result at the prices of `wanted`. Prices may have tiers, so each call is priced by itself. */
export function priced(
  experiment: Experiment,
  result: Result,
  ranUnder: ConfigFile | undefined,
  wanted: ConfigFile,
): PricedResult {
  if (wanted.source !== "agent" || !result.measures) return result;
  const prices = pricesOf(wanted);
  if (hashValue(pricesOf(ranUnder ?? wanted)) === hashValue(prices)) return result;

  const costs = eventsOf(atPrices(sinceRestart(readTrialEvents(experiment, result)), prices), "call");
  const sum = (some: typeof costs) => some.reduce((total, { cost }) => total + (cost ?? 0), 0);
  const { usage } = result.measures;
  const whole = costs.length === usage.agent.calls + usage.compaction.calls;
  const known = (some: typeof costs) => (whole && some.every(({ cost }) => cost !== null) ? sum(some) : null);
  const ofPurpose = (purpose: Purpose) => ({
    ...usage[purpose],
    cost: known(costs.filter((call) => call.purpose === purpose)),
  });

  // The limit is checked before each call, so the last call's own cost could not have prevented it.
  const limit = wanted.config.limits.cost_per_task ?? Infinity;
  const endsSooner = sum(costs.slice(0, -1)) >= limit;
  const goesOn = result.exit_reason === "cost_limit" && sum(costs) < limit;
  return {
    ...result,
    cost: known(costs),
    measures: { ...result.measures, usage: { agent: ofPurpose("agent"), compaction: ofPurpose("compaction") } },
    cost_limit_moved: endsSooner || goesOn,
  };
}
