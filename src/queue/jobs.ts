import { z } from "zod";
import { GradingConfig, Platform, TrialConfig } from "../formats/config.ts";
import { Problem, Task } from "../formats/task.ts";

export const Job = z.object({
  /** The experiment's id, and its name. */
  experiment: z.string(),
  name: z.string(),
  /** The trial's key, which is also the job's id. */
  trial: z.string(),
  /** The trial as people know it. */
  title: z.string(),
  /** Tells two copies of one experiment apart, so that neither removes the other's containers. */
  controller: z.string(),
  platform: Platform,
  imageName: z.string(),
  /** The ledger's pin of the task's image, where it has one. */
  image: z.string().optional(),
});
export type Job = z.infer<typeof Job>;

export const SolveJob = Job.extend({
  problem: Problem,
  config: TrialConfig,
  /** The ledger's pin of the model's context window, where it has one. */
  window: z.int().nullable().optional(),
});
export type SolveJob = z.infer<typeof SolveJob>;

/** The patch is in the journal. */
export const GradeJob = Job.extend({ task: Task, grading: GradingConfig });
export type GradeJob = z.infer<typeof GradeJob>;

export type Stage = "solve" | "grade";

export const ATTEMPTS = 3;

/** Begins the reason of a job that failed for now: its trial is to be tried once more, after all the others. */
export const SET_ASIDE = "Set aside: ";

/** The version of all that a controller and its workers exchange in Redis. Raise it when either would misread the other. */
export const PROTOCOL = 2;

/** A worker sees only the jobs of its own protocol, code and platform, so it cannot run a trial as other than planned. */
export function queuePrefix(code: string, platform: Platform): string {
  return `swetrial:jobs:${PROTOCOL}:${code}:${platform}`;
}

export function windowKey({ model }: TrialConfig): string {
  return `${model.provider}/${model.name}`;
}
