import { Refusal } from "../formats/errors.ts";
import type { Arm, Plan } from "../formats/plan.ts";

/** The arms that `--arm` names, or all of them. */
export function chosenArms(plan: Plan, chosen: readonly string[] | undefined): Arm[] {
  const names = plan.arms.map((arm) => arm.name);
  const unknown = chosen?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Refusal(`There is no arm ${unknown}. The arms are ${names.join(", ")}.`);
  return plan.arms.filter((arm) => chosen?.includes(arm.name) ?? true);
}
