import { z } from "zod";

/** One registered comparison at one look. The p-values are the ordinary ones, and each is held to its own level. */
export const LookTest = z.object({
  arm: z.string(),
  baseline: z.string(),
  tasks: z.int(),
  only_arm: z.int(),
  only_baseline: z.int(),
  /** Two-sided. */
  p_value: z.number(),
  level: z.number(),
  /** One-sided; null with no margin. */
  p_margin: z.number().nullable(),
  margin_level: z.number().nullable(),
  differs: z.boolean(),
  non_inferior: z.boolean().nullable(),
  /** A post hoc amendment left the registered trials incomplete, so the amended plan's were tested. */
  post_hoc: z.literal(true).optional(),
});
export type LookTest = z.infer<typeof LookTest>;

/** A planned look at the comparisons, as the ledger stores it. Arms have their registered names. */
export const Look = z.object({
  /** From 1. */
  number: z.int().positive(),
  /** It takes this many tasks from the start of the seeded order. */
  tasks: z.int().positive(),
  /** Of the comparisons that were still open. One whose trials will never be complete is left out. */
  tests: z.array(LookTest),
  /** The arms that run no later task. */
  stopped: z.array(z.string()),
});
export type Look = z.infer<typeof Look>;

/** How many tasks each look takes. Exclusions can leave fewer tasks than looks, and then each look takes one more. */
export function lookSizes(tasks: number, looks: number): number[] {
  return [...new Set(Array.from({ length: looks }, (_, look) => Math.ceil((tasks * (look + 1)) / looks)))];
}

export function isSettled({ differs, non_inferior }: Pick<LookTest, "differs" | "non_inferior">): boolean {
  return differs || non_inferior === true;
}
