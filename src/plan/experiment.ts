import { z } from "zod";
import { ModelConfig, Platform, Strategy } from "../protocol/config.ts";
import { FolderName } from "./names.ts";

// The experiment file as people write it. Descriptions reach editors through the JSON Schema.

const count = z.int().positive();
const dollars = z.number().nonnegative();
const amount = z.number().positive();
const text = z.string().trim().min(1);

const Prices = z
  .strictObject({
    input: dollars,
    cached_input: dollars.optional().describe("Defaults to the input price."),
    cache_write: dollars.optional().describe("Defaults to the input price."),
    output: dollars,
  })
  .describe("US dollars a million tokens.");

const Model = z.strictObject({
  provider: ModelConfig.shape.provider
    .optional()
    .describe("`foo` reads FOO_API_KEY and FOO_BASE_URL. Default: openai."),
  name: text,
  api: ModelConfig.shape.api.optional().describe("Default: responses for openai, otherwise chat."),
  reasoning_effort: text.nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  max_output_tokens: count.optional().describe("The cap on one reply, reasoning included."),
  prices: Prices.nullish(),
});

const TrialLimits = z
  .strictObject({
    steps: count,
    cost_per_task: amount.nullable().describe("US dollars. Needs model.prices."),
    command_seconds: amount.max(86_400),
    trial_minutes: amount.max(10_080),
    format_errors: count.describe("Malformed replies in a row that end a trial."),
  })
  .partial();

const Context = z.strictObject({
  strategy: Strategy,
  limit: count.nullish().describe("Tokens of one call's input and output. Without it, the server's window."),
  threshold: count.nullish().describe("Compact past this. Default: the larger of limit - 16384 and limit / 2."),
  output_cap: count.optional().describe("How much of one tool output enters the context."),
});
export type Context = z.infer<typeof Context>;

const instructions = text.nullish().describe("Added to the system prompt.");

const Arm = z.strictObject({
  context: Context.optional().describe("Default: the strategy none."),
  on_overflow: Context.partial().nullish().describe("Run a trial that overflowed again, with these changes."),
  model: Model.partial().nullish(),
  limits: TrialLimits.nullish(),
  instructions,
});

export type ArmRequest = z.infer<typeof Arm>;

const Container = z.strictObject({ memory_gb: amount.min(0.01).max(4096), processes: count }).partial();

const split = (size: z.ZodInt) =>
  z.union([size, z.array(text)], { error: "must be a number of tasks or a list of task ids" });

export const DatasetRequest = z.strictObject({
  source: text.describe("verified, lite, full, multilingual, a Hugging Face id, or a .parquet, .jsonl or .json file."),
  revision: text.nullish().describe("A commit, tag or branch on Hugging Face. Default: main, as it is at `register`."),
  split: text.nullish().describe("The dataset's split on Hugging Face. Default: test."),
});
export type DatasetRequest = z.infer<typeof DatasetRequest>;

export const SampleRequest = z.strictObject({
  seed: z.int().default(0).describe("Decides the sample and the order of the trials."),
  formal: split(count),
  tuning: split(z.int().nonnegative()).default(0),
  stratify_by: z.enum(["repo", "difficulty"]).nullable().default("repo"),
});
export type SampleRequest = z.infer<typeof SampleRequest>;

const Comparison = z.strictObject({
  arm: text,
  baseline: text,
  margin: amount
    .lt(1, { error: "is a fraction: write 0.1 for 10 points" })
    .nullish()
    .describe("The loss that would still count as no worse: 0.1 is 10 points."),
});

const Reference = z.strictObject({
  name: text,
  source: text,
  tasks: count,
  resolved: z.int().nonnegative(),
  cost_per_task: dollars.nullish(),
});

export const Experiment = z.strictObject({
  title: text.nullish(),
  question: text.nullish(),
  dataset: DatasetRequest,
  sample: SampleRequest,
  repeats: count.max(100).default(1).describe("Trials of each task in each arm."),
  model: Model,
  limits: TrialLimits.extend({
    budget: amount.nullish().describe("US dollars, for both splits. Needs model.prices."),
  }).nullish(),
  instructions,
  platform: Platform.default("linux/amd64"),
  sandbox: Container.nullish().describe("The agent's container."),
  grading: Container.extend({ seconds: amount.max(86_400), network: z.boolean(), sys_admin: z.boolean() })
    .partial()
    .nullish(),
  arms: z.record(FolderName, Arm.nullable()),
  comparisons: z.array(Comparison).nullish(),
  references: z.array(Reference).nullish().describe("Figures from elsewhere: shown beside the arms, never tested."),
  exclusions: z
    .array(z.strictObject({ task: text, reason: text }))
    .nullish()
    .describe("Sampled tasks to leave out of every arm, beside those that fail their controls."),
});
export type Experiment = z.infer<typeof Experiment>;

export function experimentJsonSchema(): object {
  return z.toJSONSchema(Experiment, { io: "input", target: "draft-7" });
}
