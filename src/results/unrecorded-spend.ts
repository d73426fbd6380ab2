import type { Plan } from "../formats/plan.ts";
import { priceCorrection } from "./repricing.ts";
import type { Finished } from "./trial-finder.ts";

export function unrecordedSpend({ experiment, results }: Finished, plan: Plan): number {
  return priceCorrection(experiment, results.values(), plan);
}
