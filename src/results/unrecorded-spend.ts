import type { TrialConfig } from "../formats/config.ts";
import type { ConfigFile } from "../formats/config-file.ts";
import type { Plan } from "../formats/plan.ts";
import { folderOf } from "../ledger/renames.ts";
import { configPath, readConfigFile } from "./folders.ts";
import { priced } from "./repricing.ts";
import type { Finished } from "./trial-finder.ts";

/** How much more the finished runs of the plan's models cost at the plan's prices than at those that they ran under. */
export function unrecordedSpend({ experiment, results }: Finished, plan: Plan): number {
  const modelOf = ({ model }: TrialConfig) => `${model.provider}/${model.name}`;
  const configFiles = new Map<string, ConfigFile>();
  let unrecorded = 0;
  for (const result of results.values()) {
    if (result.run || !result.measures) continue;
    const path = configPath(experiment, result);
    const ranUnder = configFiles.get(path) ?? readConfigFile(experiment, result);
    configFiles.set(path, ranUnder);
    if (ranUnder.source !== "agent") continue;
    const arms = plan.arms.filter(({ config }) => modelOf(config) === modelOf(ranUnder.config));
    const arm = arms.find((one) => folderOf(one) === result.arm) ?? arms[0];
    const now = arm && priced(experiment, result, ranUnder, { ...ranUnder, config: arm.config });
    unrecorded += Math.max(0, (now?.cost ?? 0) - (result.cost ?? 0));
  }
  return unrecorded;
}
