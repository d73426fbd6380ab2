import { z } from "zod";

const text = z.string().trim().min(1);
const count = z.int().positive();
const split = (size: z.ZodInt) =>
  z.union([size, z.array(text)], { error: "must be a number of tasks or a list of task ids" });

export const DatasetRequest = z.strictObject({
  source: text.describe("verified, lite, full, multilingual, a Hugging Face id, or a .parquet, .jsonl or .json file."),
  revision: text.nullish().describe("A commit, tag or branch on Hugging Face. Default: main, as it is at `register`."),
  split: text.nullish().describe("The dataset's split on Hugging Face. Default: test."),
});
export type DatasetRequest = z.infer<typeof DatasetRequest>;

export const SampleRequest = z.strictObject({
  seed: z.int().describe("Decides the sample and the order of the trials."),
  formal: split(count),
  tuning: split(z.int().nonnegative()),
  stratify_by: z
    .union([z.enum(["repo", "difficulty"]), z.strictObject({ outcomes: text })], {
      error: "must be repo, difficulty, null or { outcomes: FILE }",
    })
    .nullable()
    .describe(
      "With { outcomes: FILE }, tasks are grouped by earlier systems' results, which narrows a rate's interval.",
    ),
});
export type SampleRequest = z.infer<typeof SampleRequest>;

/** What a plan keeps of the table of earlier outcomes that gave its strata. */
export const EarlierOutcomes = z.object({
  /** The hash of its verdicts on the dataset's tasks, whatever the file's format and order. */
  sha256: z.string(),
  systems: z.int(),
  strata: z.int(),
  /** The dataset's tasks that it lacks. */
  lacking: z.int(),
  /** The share of a rate's variance that the strata are expected to leave; null where the table cannot tell. */
  variance_left: z.number().nullable(),
  /** The formal tasks are listed, not drawn from the strata, so their rates take no credit. */
  listed: z.literal(true).optional(),
});
export type EarlierOutcomes = z.infer<typeof EarlierOutcomes>;

/** How a sample was drawn: enough to draw it again without the dataset. */
export const Draw = z.object({
  dataset: DatasetRequest,
  sample: SampleRequest,
  strata: z.array(z.tuple([z.string(), z.array(z.string())])),
  outcomes: EarlierOutcomes.optional(),
  /** The tasks that had been tried, which a new formal split cannot take. */
  tried: z.array(z.string()).optional(),
});
export type Draw = z.infer<typeof Draw>;
