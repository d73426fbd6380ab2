import type { Measures } from "../formats/measures.ts";
import { sum } from "../formats/numbers.ts";
import { type FinishedTrial, known } from "./trials.ts";

export type Compaction = NonNullable<ReturnType<typeof compactionOf>>;

type CountedMeasure = Exclude<keyof Measures, "usage" | "serving">;
type UsageByPurpose = Measures["usage"];

/** An outside agent compacts by itself, unseen, so only these counts are known of it. */
const SEEN_FROM_OUTSIDE = new Set<CountedMeasure>(["steps", "peak_tokens", "overflows"]);

/** Totals over all runs. A ratio is one of totals, and null where it has no denominator or a count is unknown. */
export function compactionOf(runs: readonly FinishedTrial[], outsideAgent = false) {
  if (runs.every(({ measures }) => measures === null)) return null;
  const each = (count: CountedMeasure) =>
    outsideAgent && !SEEN_FROM_OUTSIDE.has(count)
      ? [Number.NaN]
      : runs.map(({ measures }) => measures?.[count] ?? Number.NaN);
  const total = (count: CountedMeasure) => sum(each(count));
  const most = (count: CountedMeasure) => each(count).reduce((a, b) => Math.max(a, b));
  const used = (purpose: keyof UsageByPurpose, amount: keyof UsageByPurpose["agent"]) =>
    sum(runs.map(({ measures }) => measures?.usage?.[purpose][amount] ?? Number.NaN));
  const inAll = (amount: keyof UsageByPurpose["agent"]) => used("agent", amount) + used("compaction", amount);
  return {
    steps: known(total("steps")),
    input_tokens: known(inAll("input")),
    output_tokens: known(inAll("output")),
    cache_hit_rate: known(inAll("cached_input") / inAll("input")),
    peak_tokens: known(most("peak_tokens")),
    largest_underestimate: known(most("largest_underestimate")),
    overflows: known(total("overflows")),
    compactions: known(total("compactions")),
    first_try_rate: known(total("first_try") / total("compactions")),
    fallbacks: known(total("fallbacks")),
    rebuilds: known(total("rebuilds")),
    trims: known(total("trims")),
    stale_entries: known(total("stale_entries")),
    revived_entries: known(total("revived_entries")),
    hist_calls: known(total("hist_calls")),
    cost_share: outsideAgent ? null : known(used("compaction", "cost") / inAll("cost")),
    actions_after_compaction: known(total("actions_after_compaction")),
    repeated_actions: known(total("repeated_actions")),
    repeated_work: known(total("repeated_actions") / total("actions_after_compaction")),
  };
}
