import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Plan } from "../formats/plan.ts";
import { Problem, type Task } from "../formats/task.ts";
import { ATTEMPTS, type GradeJob, queuePrefix, type SolveJob, type Stage, windowKey } from "../queue/jobs.ts";
import { openQueue } from "../queue/open-queue.ts";
import { taskById, titleOf } from "../results/planned-trials.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";

// A failed job is kept until the controller has read why it failed.
const RETRIES = { attempts: ATTEMPTS, backoff: { type: "exponential", delay: 1000 }, removeOnComplete: true };

export interface Sender {
  name: string;
  experiment: string;
  controller: string;
}

/** An experiment's jobs in the `solve` and `grade` queues, which other experiments may share. */
export class Queues {
  readonly #queues: Record<Stage, Queue>;
  readonly #plan: Plan;
  readonly #tasks: Map<string, Task>;
  readonly #sender: Sender;

  constructor(redis: Redis, plan: Plan, tasks: Map<string, Task>, sender: Sender) {
    const prefix = queuePrefix(plan.fingerprint.code, plan.platform);
    this.#queues = { solve: openQueue(redis, "solve", prefix), grade: openQueue(redis, "grade", prefix) };
    this.#plan = plan;
    this.#tasks = tasks;
    this.#sender = sender;
  }

  /** Does nothing where the job is there already. */
  async add(stage: Stage, key: string, work: PlannedTrial): Promise<void> {
    await this.#queues[stage].add(stage, this.#job(stage, key, work), { jobId: key, ...RETRIES });
  }

  async state(stage: Stage, key: string): Promise<"live" | "gone" | { failed: string }> {
    const state = await this.#queues[stage].getJobState(key);
    if (state === "failed") return { failed: (await this.#queues[stage].getJob(key))?.failedReason ?? "" };
    return state === "unknown" ? "gone" : "live";
  }

  /** A job that a worker has stays, and ends once the worker finds the trial's stream gone. */
  async remove(key: string): Promise<void> {
    await Promise.all(Object.values(this.#queues).map((queue) => queue.remove(key)));
  }

  /** For a Redis that no one else uses: a dead worker's locks need not be waited out. */
  async empty(): Promise<void> {
    await Promise.all(Object.values(this.#queues).map((queue) => queue.obliterate({ force: true })));
  }

  #job(stage: Stage, trial: string, { id, configFile }: PlannedTrial): SolveJob | GradeJob {
    const task = taskById(this.#tasks, id.task);
    const { name, experiment, controller } = this.#sender;
    const { platform, pins } = this.#plan;
    const job = {
      experiment,
      name,
      controller,
      trial,
      title: `${name} ${titleOf(id)}`,
      platform,
      imageName: task.image,
      image: pins.images[task.image],
    };
    if (configFile.source !== "agent") return { ...job, task, grading: configFile.grading };
    const { config } = configFile;
    if (stage === "grade") return { ...job, task, grading: config.grading };
    return { ...job, problem: Problem.parse(task), config, window: pins.windows[windowKey(config)] };
  }
}
