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
  stratify_by: z.enum(["repo", "difficulty"]).nullable(),
});
export type SampleRequest = z.infer<typeof SampleRequest>;

/** How a sample was drawn: enough to draw it again without the dataset. */
export const Draw = z.object({
  dataset: DatasetRequest,
  sample: SampleRequest,
  strata: z.array(z.tuple([z.string(), z.array(z.string())])),
});
export type Draw = z.infer<typeof Draw>;
