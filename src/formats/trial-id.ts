import { z } from "zod";

/** A stored record may be someone else's, and must not lead a read or a write out of its folder. */
const PathPart = z.string().regex(/^(?!\.\.$)[^/\\]*$/, { error: "is not a folder's name" });

/** A trial is the folder `results/NAME/SPLIT/ARM/CONFIG/TASK/REPEAT`. */
export const TrialId = z.object({
  split: z.enum(["tuning", "formal", "controls", "try"]),
  arm: PathPart,
  config: PathPart,
  task: PathPart,
  /** From 1. For a control, the attempt. */
  repeat: z.int().positive(),
});
export type TrialId = z.infer<typeof TrialId>;

/** Where agents run: in the sample's two splits, and on tasks that are only tried. */
export type AgentSplit = Exclude<TrialId["split"], "controls">;
