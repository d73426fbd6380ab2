import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { outcomeStrata } from "../tasks/outcome-strata.ts";

/** The strata that a table of outcomes gives the tasks `ids`; undefined where it is not there. It is found as a dataset is. */
export async function readOutcomeStrata(root: string, path: string, ids: readonly string[]) {
  const file = [root, join(root, "experiments")].map((folder) => resolve(folder, path)).find(existsSync);
  if (!file) return undefined;
  const { outcomes, omits } = await (await import("../readers/read-import.ts")).readOutcomes(file);
  if (omits?.which !== "failed") return outcomeStrata(ids, outcomes);
  // The file is one system's list of successes, so a task that it does not name was not resolved.
  const named = new Set(outcomes.map(({ task }) => task));
  const others = ids.filter((task) => !named.has(task));
  const failed = others.map((task) => ({ arm: outcomes[0]?.arm ?? null, task, resolved: false }));
  return outcomeStrata(ids, others.length < ids.length ? [...outcomes, ...failed] : []);
}
