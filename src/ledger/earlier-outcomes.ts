import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { Refusal } from "../formats/errors.ts";
import { outcomeStrata } from "../tasks/outcome-strata.ts";

/** The strata that a table of outcomes gives the tasks `ids`; undefined where it is not there. It is found as a dataset is. */
export async function readOutcomeStrata(root: string, path: string, ids: readonly string[]) {
  const file = [root, join(root, "experiments")].map((folder) => resolve(folder, path)).find(existsSync);
  if (!file) return undefined;
  const table = await (await import("../imports/read-import.ts")).readImport(file);
  if (table.kind === "predictions") {
    throw new Refusal(`${path} holds patches and no verdicts. Give sample.stratify_by a table of outcomes.`);
  }
  return outcomeStrata(ids, table.outcomes);
}
