import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Purpose, Usage } from "../formats/calls.ts";
import { type ConfigFile, pricesOf } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import { eventsOf, type JournalEvent, sinceRestart } from "../formats/journal.ts";
import type { Prices } from "../formats/model.ts";
import { sum } from "../formats/numbers.ts";
import type { Plan } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import { costDue, costOf, isAnswered } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { folderOf } from "../ledger/renames.ts";
import { configPath, readConfigFile, readJournal } from "./folders.ts";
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
  if (isDeepStrictEqual(pricesOf(ranUnder ?? wanted), prices)) return result;

  const calls = eventsOf(atPrices(sinceRestart(readTrialEvents(experiment, result)), prices), "call");
  const knownCost = (some: typeof calls) => sum(some.map(({ cost }) => cost ?? 0));
  const { usage } = result.measures;
  // A regraded tuning trial outlives the journal of its run, if that is deleted.
  const hasEveryCall = calls.length === usage.agent.calls + usage.compaction.calls;
  const costOrNull = (some: typeof calls) =>
    hasEveryCall && some.every(({ cost }) => cost !== null) ? knownCost(some) : null;
  const ofPurpose = (purpose: Purpose) => ({
    ...usage[purpose],
    cost: costOrNull(calls.filter((call) => call.purpose === purpose)),
  });

  // The limit is checked before each call, so the last call's own cost could not have prevented it.
  const limit = wanted.config.limits.cost_per_task ?? Infinity;
  const endsSooner = knownCost(calls.slice(0, -1)) >= limit;
  const goesOn = result.exit_reason === "cost_limit" && knownCost(calls) < limit;
  return {
    ...result,
    cost: costOrNull(calls),
    measures: { ...result.measures, usage: { agent: ofPurpose("agent"), compaction: ofPurpose("compaction") } },
    cost_limit_moved: endsSooner || goesOn,
  };
}

/**
 * How much more the finished runs of the plan's models cost at the plan's prices than at those that they ran under.
 * A run never counts for less than was recorded, since the provider may have lowered its prices after it.
 */
export function priceCorrection(experiment: Experiment, results: Iterable<Result>, plan: Pick<Plan, "arms">): number {
  const configFiles = new Map<string, ConfigFile>();
  let correction = 0;
  for (const result of results) {
    if (result.run || !result.measures) continue;
    const path = configPath(experiment, result);
    // A lost config.json is for `verify` to report, and stops no other command.
    if (!configFiles.has(path) && !existsSync(path)) continue;
    const ranUnder = configFiles.get(path) ?? readConfigFile(experiment, result);
    configFiles.set(path, ranUnder);
    if (ranUnder.source !== "agent") continue;
    const { provider, name, prices: then } = ranUnder.config.model;
    const arms = plan.arms.filter(({ config: { model } }) => model.provider === provider && model.name === name);
    const now = (arms.find((arm) => folderOf(arm) === result.arm) ?? arms[0])?.config.model.prices;
    if (!now || isDeepStrictEqual(now, then)) continue;
    // A result's sums spare us its journal, but they have no tiers and leave out what came before a restart.
    const needsEachCall = now.tiers || then?.tiers || result.restarts;
    const usages = needsEachCall ? billedUsages(experiment, result) : Object.values(result.measures.usage);
    const costAt = (prices: Prices | null) => (prices ? sum(usages.map((usage) => costOf(usage, prices))) : 0);
    correction += Math.max(0, costAt(now) - costAt(then));
  }
  return correction;
}

function billedUsages(experiment: Experiment, trial: TrialId): Usage[] {
  return readJournal(experiment, trial).flatMap((event) => (isAnswered(event) && event.usage) || []);
}
