import { DelayedError, Worker } from "bullmq";
import { messageOf } from "../../src/formats/errors.ts";
import { GradeJob, SolveJob, type Stage } from "../../src/queue/jobs.ts";
import { attempt } from "./attempt.ts";
import { activityOf, type Host } from "./stages.ts";

// A dead worker's lock lapses and is noticed within 12 s. A stall is no fault of the trial's, so it uses no attempt.
const TAKEOVER = { lockDuration: 8000, lockRenewTime: 2000, stalledInterval: 2000, maxStalledCount: 100 };
const SCHEMAS = { solve: SolveJob, grade: GradeJob };

export interface JobTaker {
  /** The jobs in hand, as people know them. */
  doing(): string[];
  /** Jobs in hand go on if there are more of them than this. */
  setAtOnce(jobs: number): void;
  close(): Promise<void>;
}

/** Takes one stage's jobs from its queue, until it is closed. */
export function takeJobs(host: Host, stage: Stage, { prefix, atOnce }: { prefix: string; atOnce: number }): JobTaker {
  const { log } = host;
  const inHand = new Map<string, { activity: string; ending: Promise<unknown> }>();

  async function perform(job: SolveJob | GradeJob) {
    // After an outage our own job can come back to us. Claiming it again would lose its call in flight.
    while (inHand.has(job.trial)) await inHand.get(job.trial)?.ending.catch(() => {});
    const activity = activityOf(job);
    const ending = attempt(host, job).finally(() => inHand.delete(job.trial));
    inHand.set(job.trial, { activity, ending });
    return ending;
  }

  const worker = new Worker(
    stage,
    async (job, token) => {
      const postponed = await perform(SCHEMAS[stage].parse(job.data));
      if (!postponed) return;
      await job.moveToDelayed(Date.now() + postponed.ms, token);
      throw new DelayedError();
    },
    { connection: host.redis, prefix, concurrency: atOnce, runRetryDelay: 1000, ...TAKEOVER },
  );
  worker.on("failed", (job, error) => log(`${stage} ${job?.data.title} failed: ${error.message}`));
  worker.on("error", (error) => log(messageOf(error)));

  return {
    doing: () => [...inHand.values()].map(({ activity }) => activity),
    setAtOnce(jobs) {
      const wasFull = inHand.size >= worker.concurrency;
      worker.concurrency = jobs;
      // A BullMQ worker that is full looks for more only when a job ends, or when it is resumed.
      if (wasFull && jobs > inHand.size && !host.signal.aborted) worker.pause(true).then(() => worker.resume());
    },
    close: () => worker.close(),
  };
}
