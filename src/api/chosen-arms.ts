import { existsSync } from "node:fs";
import { readExperiment } from "../experiment/experiment-file.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { Arm, Plan } from "../formats/plan.ts";

/** Replaces each matrix's name in `chosen` by its arms. It reads the experiment file, since a plan stores only the arms. */
export function withMatrices(experiment: Experiment, chosen: string[] | undefined): string[] | undefined {
  if (!chosen || !existsSync(experiment.file)) return chosen;
  const { matrices } = readExperiment(experiment, []);
  return chosen.flatMap((name) => matrices.get(name) ?? name);
}

/** The arms that `--arm` names, or all of them. */
export function chosenArms(plan: Plan, chosen: readonly string[] | undefined): Arm[] {
  const names = plan.arms.map((arm) => arm.name);
  const unknown = chosen?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Refusal(`There is no arm ${unknown}. The arms are ${names.join(", ")}.`);
  return plan.arms.filter((arm) => chosen?.includes(arm.name) ?? true);
}
