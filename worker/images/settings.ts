import { Refusal } from "../../src/formats/errors.ts";

export interface ImageSettings {
  /** Takes the place of every image's registry. */
  mirror?: string;
  /** The most disk that pulled images may take. */
  diskBudgetGb?: number;
}

/** From the environment. */
export function imageSettings(): ImageSettings {
  const { SWETRIAL_REGISTRY_MIRROR, SWETRIAL_DISK_BUDGET_GB } = process.env;
  const diskBudgetGb = SWETRIAL_DISK_BUDGET_GB ? Number(SWETRIAL_DISK_BUDGET_GB) : undefined;
  if (diskBudgetGb !== undefined && !(diskBudgetGb > 0)) {
    throw new Refusal("SWETRIAL_DISK_BUDGET_GB must be a number of gigabytes, such as 100.");
  }
  return { mirror: SWETRIAL_REGISTRY_MIRROR || undefined, diskBudgetGb };
}
