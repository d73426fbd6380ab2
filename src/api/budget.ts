import type { RunOptions } from "../controller/controller.ts";
import type { Plan } from "../formats/plan.ts";
import type { ResultStore } from "../results/result-store.ts";
import { unrecordedSpend } from "../results/unrecorded-spend.ts";
import { dollars } from "../text/figures.ts";

/** Where a price has been corrected upwards, the budget has less left than the journals say. */
export function withCorrectedBudget(store: ResultStore, plan: Plan, { onEvent }: RunOptions): Plan {
  const unrecorded = plan.budget === null ? 0 : unrecordedSpend(store, plan);
  if (plan.budget === null || unrecorded < 1e-9) return plan;
  const budget = Math.max(0, Number((plan.budget - unrecorded).toFixed(6)));
  const text = `At today's prices, earlier trials cost ${dollars(unrecorded)} more than was recorded, which leaves a budget of ${dollars(budget)}.`;
  onEvent?.({ type: "note", text });
  return { ...plan, budget };
}
