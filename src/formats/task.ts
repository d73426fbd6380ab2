import { z } from "zod";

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

/** All that a solving worker may know of a task. */
export const Problem = Task.pick({ instance_id: true, problem_statement: true, image: true });
export type Problem = z.infer<typeof Problem>;
