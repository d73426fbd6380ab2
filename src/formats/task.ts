import { z } from "zod";
import { hashValue } from "./hash.ts";

/** A dataset row, with the dataset's own column names. */
export const Task = z.object({
  instance_id: z.string(),
  repo: z.string(),
  version: z.string(),
  base_commit: z.string().nullable(),
  problem_statement: z.string(),
  /** The gold patch. */
  patch: z.string(),
  test_patch: z.string(),
  image: z.string(),
  eval_script: z.string(),
  log_parser: z.string(),
  eval_type: z.string(),
  FAIL_TO_PASS: z.array(z.string()),
  PASS_TO_PASS: z.array(z.string()),
  difficulty: z.string().nullable(),
});
export type Task = z.infer<typeof Task>;

/** Stored plans hold a hash of exactly these columns, so this list stays as it is when `Task` gains a field. */
const HASHED_COLUMNS = [
  "instance_id",
  "repo",
  "version",
  "base_commit",
  "problem_statement",
  "patch",
  "test_patch",
  "image",
  "eval_script",
  "log_parser",
  "eval_type",
  "FAIL_TO_PASS",
  "PASS_TO_PASS",
  "difficulty",
] as const satisfies (keyof Task)[];

export function hashTask(task: Task): string {
  return hashValue(Object.fromEntries(HASHED_COLUMNS.map((column) => [column, task[column]])));
}

/** All that a solving worker may know of a task. */
export const Problem = Task.pick({ instance_id: true, problem_statement: true, image: true });
export type Problem = z.infer<typeof Problem>;
