import type { Serving } from "../formats/serving.ts";

/** One or two misses are common with any cache, so fewer than this show nothing. */
const TELLING_MISSES = 3;
const STANDARD_TIER = /^(default|standard|auto|on_demand)$/i;

/** Warnings about how the provider served an arm, by topic. `run` prints each topic once, and the report has them all. */
export function servingNotices(arm: string, { models, hosts, tiers, ...calls }: Serving): Map<string, string> {
  const otherTiers = tiers.filter((tier) => !STANDARD_TIER.test(tier));
  const notices = new Map<string, string>();
  if (models.length > 1) {
    notices.set("models", `The model changed in mid-run: ${arm} was answered by ${models.join(", and by ")}.`);
  }
  if (hosts.length > 1) {
    notices.set("hosts", `Several hosts answered ${arm}, and they may differ: ${hosts.join(", ")}.`);
  }
  if (otherTiers.length > 0) {
    const names = otherTiers.join(" and ");
    notices.set("tiers", `Calls of ${arm} were served in the ${names} tier, which may not have the plan's prices.`);
  }
  if (calls.cached_calls === 0 && calls.cacheable_calls >= TELLING_MISSES) {
    notices.set(
      "cache",
      `The prompt cache was never hit in ${arm}, by the server's count: all of its input is priced as new.`,
    );
  }
  return notices;
}
