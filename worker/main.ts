import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { availableParallelism, hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { DelayedError, Worker } from "bullmq";
import pLimit from "p-limit";
import type { z } from "zod";
import { messageOf } from "../src/formats/errors.ts";
import { fingerprint } from "../src/formats/fingerprint.ts";
import { GradeJob, type Job, openQueue, PROTOCOL, queuePrefix, SolveJob, type Stage } from "../src/queue/jobs.ts";
import { connectRedis } from "../src/queue/redis.ts";
import { ANNOUNCE_MS, announce, withdraw } from "../src/queue/workers.ts";
import { connectDocker, enginePlatform } from "./docker/docker.ts";
import { Grader } from "./grader/grader.ts";
import { Images } from "./images/images.ts";
import { attempt } from "./jobs/attempt.ts";
import { gradeTrial, type Host, solveTrial } from "./jobs/stages.ts";
import type { Journal } from "./trial/trial.ts";

export interface WorkerOptions {
  redis: string;
  /** Containers at once, solving and grading together. */
  concurrency: number;
  mirror?: string;
  diskBudgetGb?: number;
  log(line: string): void;
  signal: AbortSignal;
}

// A dead worker's lock lapses and is noticed within 12 s. A stall is no fault of the trial's, so it uses no attempt.
const TAKEOVER = { lockDuration: 8000, lockRenewTime: 2000, stalledInterval: 2000, maxStalledCount: 100 };
const POSTPONE_MS = 1000;
const FAREWELL_MS = 5000;

/** Takes jobs until `signal` aborts, then removes its containers and hands its trials back. */
export async function serve(options: WorkerOptions): Promise<void> {
  const { concurrency, log, signal } = options;
  using redis = await connectRedis(options.redis);
  const docker = connectDocker();
  const platform = await enginePlatform(docker);
  await using grader = new Grader(docker);
  const images = new Images(docker, options);
  const id = `${hostname()}-${process.pid}-${randomBytes(2).toString("hex")}`;
  const host: Host = { id, code: fingerprint().code, redis, docker, images, grader, signal };
  const prefix = queuePrefix(host.code, platform);
  const inTurn = pLimit(concurrency);
  const doing = new Set<string>();

  function take<Data extends Job>(
    stage: Stage,
    schema: z.ZodType<Data>,
    work: (host: Host, job: Data, journal: Journal) => Promise<void>,
    atOnce: number,
  ): Worker {
    async function perform(job: Data) {
      const activity = `${stage} ${job.title}`;
      doing.add(activity);
      log(activity);
      return attempt(host, stage, job, (own, journal) => work(own, job, journal)).finally(() => doing.delete(activity));
    }
    // After an outage our own job can come back to us. Claiming it again would lose its call in flight.
    const attempts = new Map<string, Promise<unknown>>();
    async function performOnce(job: Data) {
      while (attempts.has(job.trial)) await attempts.get(job.trial)?.catch(() => {});
      const ending = inTurn(perform, job).finally(() => attempts.delete(job.trial));
      attempts.set(job.trial, ending);
      return ending;
    }
    const worker = new Worker(
      stage,
      async (job, token) => {
        if ((await performOnce(schema.parse(job.data))) === "ended") return;
        await job.moveToDelayed(Date.now() + POSTPONE_MS, token);
        throw new DelayedError();
      },
      { connection: redis, prefix, concurrency: atOnce, runRetryDelay: 1000, ...TAKEOVER },
    );
    worker.on("failed", (job, error) => log(`${stage} ${job?.data.title} failed: ${error.message}`));
    return worker.on("error", (error) => log(messageOf(error)));
  }

  const workers = [
    take("solve", SolveJob, solveTrial, concurrency),
    // Tests that share a core could time out where they would have passed.
    take("grade", GradeJob, gradeTrial, Math.min(concurrency, availableParallelism())),
  ];
  const queues = [openQueue(redis, "solve", prefix), openQueue(redis, "grade", prefix)];

  async function tend(): Promise<void> {
    if (redis.status !== "ready") return;
    await announce(redis, { id, code: host.code, protocol: PROTOCOL, platform, concurrency, doing: [...doing] });
    for (const queue of queues) {
      for (const { data } of await queue.getJobs("waiting", 0, 1, true)) {
        images.prefetch((data.problem ?? data.task).image, data.image, platform);
      }
    }
  }

  log(`Worker ${id} takes ${platform} jobs of code ${host.code}, ${concurrency} at a time.`);
  await tend();
  const timer = setInterval(() => tend().catch((error) => log(messageOf(error))), ANNOUNCE_MS);
  if (!signal.aborted) await once(signal, "abort");
  clearInterval(timer);
  const farewell = Promise.all([withdraw(redis, id), ...workers.map((worker) => worker.close())]);
  // Without Redis there is no one to hand trials back to; their locks will lapse.
  await Promise.race([farewell, sleep(FAREWELL_MS, undefined, { ref: false })]);
}
