import { z } from "zod";
import { Spend } from "./spend.ts";
import { TrialId } from "./trial-id.ts";

/** How far a trial that has called its model had come. It is stored apart, so deleting the trial does not hide it. */
export const UnfinishedTrial = z.object({
  trial: TrialId,
  /** The length of its journal. */
  events: z.int().nonnegative(),
  spend: Spend,
});
export type UnfinishedTrial = z.infer<typeof UnfinishedTrial>;
