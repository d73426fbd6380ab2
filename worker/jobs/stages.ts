import type Docker from "dockerode";
import type { Redis } from "ioredis";
import type { LimitFunction } from "p-limit";
import { eventsOf } from "../../src/formats/journal.ts";
import { type GradeJob, type Job, type SolveJob, windowKey } from "../../src/queue/jobs.ts";
import { keysOf } from "../../src/queue/redis.ts";
import { solve } from "../agents/solve.ts";
import type { Grader } from "../grader/grader.ts";
import type { ImageInUse, Images } from "../images/images.ts";
import { openSandbox } from "../sandbox/container.ts";
import type { Journal } from "../trial/trial.ts";
import { sharedBackoff } from "./backoff.ts";
import { readEvidence } from "./evidence.ts";
import type { Pace } from "./pace.ts";
import type { Turns } from "./turns.ts";

/** What all of a worker's jobs share. */
export interface Host {
  id: string;
  code: string;
  redis: Redis;
  docker: Docker;
  images: Images;
  grader: Grader;
  turns: Turns;
  /** Containers start in the background, outside any turn, so this bounds how many do at once. */
  starts: LimitFunction;
  /** Absent where the user gave the number of containers. */
  pace?: Pace;
  log(line: string): void;
  signal: AbortSignal;
}

/** A job as people know it. */
export function activityOf(job: SolveJob | GradeJob): string {
  return `${"problem" in job ? "solve" : "grade"} ${job.title}`;
}

export function labelsOf(job: Job): Record<string, string> {
  return { "swetrial.controller": job.controller, "swetrial.trial": job.trial };
}

export async function solveTrial(host: Host, job: SolveJob, journal: Journal, image: ImageInUse): Promise<void> {
  const { redis, docker, signal } = host;
  const { problem, config } = job;
  await solve({
    key: job.trial,
    problem,
    config,
    image: image.pin,
    imageId: image.id,
    docker,
    journal,
    backoff: sharedBackoff(redis, windowKey(config)),
    openSandbox: (extras) =>
      host.starts(openSandbox, docker, {
        ...extras,
        image: image.id,
        limits: config.sandbox,
        labels: labelsOf(job),
        signal,
      }),
    evidence: () => readEvidence(redis, job.experiment, journal.events, config.model),
    async window(discover) {
      if (job.window !== undefined) return job.window;
      const [key, model] = [keysOf(job.experiment).windows, windowKey(config)];
      return JSON.parse((await redis.hget(key, model)) ?? (await pin(redis, key, model, `${await discover()}`)));
    },
    signal,
  });
}

export async function gradeTrial(
  host: Host,
  job: GradeJob,
  journal: Journal,
  image: ImageInUse | undefined,
  onGraded: () => void,
): Promise<void> {
  const { task, grading } = job;
  const [exit] = eventsOf(journal.events, "exit");
  if (!exit) throw new Error("The journal has no patch to grade.");
  const request = { task, patch: exit.patch, imageId: image?.id ?? "", config: grading, labels: labelsOf(job) };
  const verdict = await host.grader.grade({ ...request, signal: host.signal, onGraded });
  await journal.append({ type: "verdict", ...verdict, image: image?.pin ?? null });
}

/** The ledger's image or, where the ledger has none yet, the one that the first worker to need it found. */
export async function pinnedImage({ redis, images, signal }: Host, job: Job): Promise<ImageInUse> {
  const name = job.imageName;
  const key = keysOf(job.experiment).images;
  const known = job.image ?? (await redis.hget(key, name));
  if (known) return images.use(name, known, job.platform, signal);
  using found = await images.use(name, undefined, job.platform, signal);
  return await images.use(name, await pin(redis, key, name, found.pin), job.platform, signal);
}

/** The first value offered wins. */
async function pin(redis: Redis, key: string, field: string, value: string): Promise<string> {
  await redis.hsetnx(key, field, value);
  return (await redis.hget(key, field)) ?? value;
}
