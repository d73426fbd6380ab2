import { z } from "zod";
import { Platform } from "../formats/config.ts";
import { DatasetRequest, SampleRequest } from "../formats/draw.ts";
import { FolderName } from "../formats/names.ts";
import { AgentSection } from "./agent.ts";
import { ContextSection } from "./context.ts";
import { amount, positiveInt, price, text } from "./fields.ts";
import { MatrixSection } from "./matrix.ts";
import { ModelSection } from "./model.ts";
import { PromptsSection } from "./prompts.ts";
import { ToolsSection } from "./tools.ts";

// The experiment file as people write it. Descriptions reach editors through the JSON Schema.

const TrialLimits = z
  .strictObject({
    steps: positiveInt,
    cost_per_task: amount.nullable().describe("US dollars. Needs model.prices."),
    command_seconds: amount.max(86_400),
    trial_minutes: amount.max(10_080),
    format_errors: positiveInt.describe("Malformed replies in a row that end a trial."),
  })
  .partial();

const instructions = text.nullish().describe("Added to the system prompt.");

const Arm = z.strictObject({
  context: ContextSection.optional().describe("Default: the strategy none."),
  on_overflow: ContextSection.nullish().describe("Run a trial that overflowed again, with these changes."),
  model: ModelSection.partial().nullish(),
  limits: TrialLimits.nullish(),
  instructions,
  prompts: PromptsSection.nullish(),
  tools: ToolsSection.nullish(),
  agent: AgentSection.nullish().describe("Another agent in place of the built-in one."),
  matrix: MatrixSection.nullish(),
});

export type ArmRequest = z.infer<typeof Arm>;

const Container = z.strictObject({ memory_gb: amount.min(0.01).max(4096), processes: positiveInt }).partial();

const Comparison = z.strictObject({
  arm: text.describe("An arm with a matrix stands for each of its arms."),
  baseline: text,
  margin: amount
    .lt(1, { error: "is a fraction: write 0.1 for 10 points" })
    .nullish()
    .describe("The loss that would still count as no worse: 0.1 is 10 points."),
});

const Reference = z.strictObject({
  name: text,
  source: text,
  tasks: positiveInt,
  resolved: z.int().nonnegative(),
  cost_per_task: price.nullish(),
});

export const ExperimentRequest = z.strictObject({
  title: text.nullish(),
  question: text.nullish(),
  dataset: DatasetRequest,
  sample: SampleRequest.partial({ seed: true, tuning: true, stratify_by: true }),
  repeats: positiveInt.max(100).optional().describe("Trials of each task in each arm. Default: 1."),
  looks: positiveInt
    .max(20)
    .optional()
    .describe("Planned looks at the comparisons, to stop settled arms early. Default: 1."),
  model: ModelSection,
  limits: TrialLimits.extend({
    budget: amount.nullish().describe("US dollars, for both splits. Needs model.prices."),
  }).nullish(),
  instructions,
  prompts: PromptsSection.nullish(),
  tools: ToolsSection.nullish(),
  platform: Platform.optional().describe("Default: linux/amd64."),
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
export type ExperimentRequest = z.infer<typeof ExperimentRequest>;

export function experimentJsonSchema(): object {
  return z.toJSONSchema(ExperimentRequest, { io: "input", target: "draft-7" });
}
