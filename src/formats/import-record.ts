import { z } from "zod";

/** Why a task counts as unresolved although no test failed. `absent` is the user's choice; the others are the file's. */
export const NoVerdict = z.enum(["absent", "no_patch", "error", "no_logs"]);
export type NoVerdict = z.infer<typeof NoVerdict>;

/** What the ledger keeps of one file, or folder, that an arm was imported from. */
export const ImportRecord = z.object({
  sha256: z.string(),
  /** From `--repeat`. */
  repeat: z.int().positive().optional(),
  /** The trials that it added to the arm. */
  trials: z.int(),
  /** Patches that lacked their last line end, and were given one. */
  mended: z.int().optional(),
  /** The ids of the tasks with no verdict, by cause. */
  counted_unresolved: z.partialRecord(NoVerdict, z.array(z.string())).optional(),
});
export type ImportRecord = z.infer<typeof ImportRecord>;

/** What another agent's output says that a trial took. swetrial did not measure it, and did not pay for it. */
export const Reported = z.object({ cost: z.number().optional(), steps: z.int().optional() });
export type Reported = z.infer<typeof Reported>;
