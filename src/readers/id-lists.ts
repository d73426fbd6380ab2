import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { Refusal } from "../formats/errors.ts";
import type { NoVerdict } from "../formats/import-record.ts";
import { isObject } from "../formats/json.ts";
import { sum } from "../formats/numbers.ts";
import { readJson, refuseTooMany } from "../tasks/dataset-rows.ts";
import { type ImportedFile, type ImportedOutcome, unresolved } from "./imported.ts";
import { columnName } from "./outcome-table.ts";

/** The lists, besides the resolved, that name tasks of the run. The first that names a task gives its cause. */
const OTHER_LISTS: [list: string, cause?: NoVerdict][] = [
  // The harness's summary.
  ["incomplete_ids", "absent"],
  ["empty_patch_ids", "no_patch"],
  ["error_ids", "error"],
  ["unresolved_ids"],
  ["completed_ids"],
  // A leaderboard's results.json. Early ones have all of these, and later ones only the first two.
  ["no_generation", "no_patch"],
  ["no_logs", "no_logs"],
  ["install_fail", "error"],
  ["reset_failed", "error"],
  ["test_errored", "error"],
  ["unresolved"],
  ["generated"],
];
/** With one of these, the lists name every task. */
const LISTS_OF_THE_REST = ["unresolved_ids", "unresolved", "generated"];

const Ids = z.array(z.string().trim().min(1));
const RepositoryTotals = z.record(z.string(), z.object({ total: z.int().nonnegative() }));

/** Verdicts as lists of ids. Undefined where `value` is something else. */
export function readIdLists(value: unknown, file: string): ImportedFile | undefined {
  const fields = new Map(Object.entries(isObject(value) ? value : {}).map(([key, cell]) => [columnName(key), cell]));
  const resolvedList = ["resolved_ids", "resolved"].find((name) => Array.isArray(fields.get(name)));
  if (!resolvedList || fields.has("instance_id")) return undefined;
  const idsIn = (name: string) => {
    const { data } = Ids.safeParse(fields.get(name) ?? []);
    if (!data) throw new Refusal(`${file}: ${name} must be a list of instance ids.`);
    refuseTooMany(file, data.length);
    return data;
  };

  const resolved = new Set(idsIn(resolvedList));
  const both = [...idsIn("unresolved_ids"), ...idsIn("unresolved")].find((task) => resolved.has(task));
  if (both) throw new Refusal(`${file} lists ${both} as both resolved and unresolved. Correct it.`);
  const claimed = fields.get("resolved_instances") ?? resolved.size;
  if (Number(claimed) !== resolved.size) {
    throw new Refusal(
      `${file} counts ${claimed} resolved tasks but lists ${resolved.size}. Use the harness's own file.`,
    );
  }

  const outcomes = new Map<string, ImportedOutcome>(
    [...resolved].map((task) => [task, { ...unresolved(task), resolved: true }]),
  );
  const add = (list: string, cause?: NoVerdict) => {
    for (const task of idsIn(list)) if (!outcomes.has(task)) outcomes.set(task, unresolved(task, cause));
  };
  for (const [list, cause] of OTHER_LISTS) add(list, cause);
  const { total, files } = totalOf(fields.get("total_instances"), file, resolvedList === "resolved");
  const namesTheRest = LISTS_OF_THE_REST.some((list) => fields.has(list));
  // The predictions may cover more tasks than were run, so their ids are a last resort.
  if (!namesTheRest) add("submitted_ids");
  if (total !== undefined && total < outcomes.size) {
    throw new Refusal(
      `${files.at(-1)} counts ${total} tasks, but ${file} names ${outcomes.size}. Correct one of them.`,
    );
  }
  const isWhole = total === undefined ? namesTheRest || fields.has("submitted_ids") : total === outcomes.size;
  if (outcomes.size === 0 && isWhole) throw new Refusal(`${file} names no task.`);
  const omits = isWhole ? undefined : { which: "failed" as const, total };
  return { kind: "outcomes", outcomes: [...outcomes.values()], omits, files };
}

/** How many tasks were run. A leaderboard keeps that in another file, beside its results. */
function totalOf(stated: unknown, file: string, isLeaderboard: boolean): { total?: number; files: string[] } {
  if (stated != null) {
    const { data } = z.coerce.number().int().positive().safeParse(stated);
    if (data === undefined) throw new Refusal(`${file}: total_instances must be a whole number above 0.`);
    refuseTooMany(file, data);
    return { total: data, files: [file] };
  }
  const beside = join(dirname(file), "resolved_by_repo.json");
  const totals = isLeaderboard && existsSync(beside) ? RepositoryTotals.safeParse(readJson(beside)).data : undefined;
  if (!totals) return { files: [file] };
  const total = sum(Object.values(totals).map((repository) => repository.total));
  refuseTooMany(beside, total);
  return { total, files: [file, beside] };
}
