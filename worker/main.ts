// A worker takes jobs from Redis, runs them in containers, and writes what happens to each trial's journal there.
// It shares no disk with the controller, and imports only src/formats and src/queue.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { messageOf } from "../src/formats/errors.ts";
import { fingerprint } from "../src/formats/fingerprint.ts";
import { Job, PROTOCOL, queuePrefix } from "../src/queue/jobs.ts";
import { openQueue } from "../src/queue/open-queue.ts";
import { connectRedis } from "../src/queue/redis.ts";
import { wantedImages } from "../src/queue/wanted-images.ts";
import { ANNOUNCE_MS, announce, withdraw } from "../src/queue/workers.ts";
import { connectDocker, enginePlatform } from "./docker/docker.ts";
import { Grader } from "./grader/grader.ts";
import { Images } from "./images/images.ts";
import type { ImageSettings } from "./images/settings.ts";
import { inspectMachine } from "./jobs/machine.ts";
import { Pace } from "./jobs/pace.ts";
import type { Host } from "./jobs/stages.ts";
import { takeJobs } from "./jobs/take-jobs.ts";
import { Turns } from "./jobs/turns.ts";

export interface WorkerOptions extends ImageSettings {
  redis: string;
  /** Containers at once, solving and grading together. By default, as many as the machine and the model allow. */
  concurrency?: number;
  log(line: string): void;
  signal: AbortSignal;
}

const FAREWELL_MS = 5000;

/** Takes jobs until `signal` aborts, then removes its containers and hands its trials back. */
export async function serve(options: WorkerOptions): Promise<void> {
  const { concurrency, log, signal } = options;
  using redis = await connectRedis(options.redis);
  const docker = connectDocker();
  const images = new Images(docker, { ...options, wanted: () => wantedImages(redis) });
  const [platform, machine] = await Promise.all([enginePlatform(docker), inspectMachine(docker, images)]);
  const { pulled } = await images.disk();
  await using grader = new Grader(docker);
  const id = `${hostname()}-${process.pid}-${randomBytes(2).toString("hex")}`;
  const { code } = fingerprint();
  const turns = new Turns(concurrency ?? machine.turns);
  const pace = concurrency ? undefined : new Pace(machine, () => solver.setAtOnce(atOnce()));
  const atOnce = (): number => pace?.atOnce ?? turns.count;
  const host: Host = { id, code, redis, docker, images, grader, turns, starts: pLimit(turns.count), pace, log, signal };
  const prefix = queuePrefix(code, platform);
  const solver = takeJobs(host, "solve", { prefix, atOnce: atOnce() });
  // Tests that share a core could time out where they would have passed.
  const gradingsAtOnce = () => Math.min(pace?.gradingTurns ?? turns.count, machine.cores);
  const grading = takeJobs(host, "grade", { prefix, atOnce: gradingsAtOnce() });
  const takers = [solver, grading];
  const queues = [openQueue(redis, "solve", prefix), openQueue(redis, "grade", prefix)];

  /** Says what this worker is doing, and starts to pull the images of the next jobs. */
  async function tend(): Promise<void> {
    if (redis.status !== "ready") return;
    solver.setAtOnce(atOnce());
    grading.setAtOnce(gradingsAtOnce());
    const doing = takers.flatMap((taker) => taker.doing());
    const state = { concurrency: atOnce(), doing, notices: images.notices(), images: pulled.names() };
    await announce(redis, { id, code, protocol: PROTOCOL, platform, ...state });
    for (const queue of queues) {
      for (const { data } of await queue.getJobs("waiting", 0, 1, true)) {
        const { imageName, image } = Job.parse(data);
        images.prefetch(imageName, image, platform);
      }
    }
  }

  const pacing = concurrency ? `${concurrency} at a time` : "as many at a time as the machine and the model allow";
  log(`Worker ${id} takes ${platform} jobs of code ${code}, ${pacing}.`);
  await tend();
  const timer = setInterval(() => tend().catch((error) => log(messageOf(error))), ANNOUNCE_MS);
  if (!signal.aborted) await once(signal, "abort");
  clearInterval(timer);
  const farewell = Promise.all([withdraw(redis, id), ...takers.map((taker) => taker.close())]);
  // Without Redis there is no one to hand trials back to; their locks will lapse.
  await Promise.race([farewell, sleep(FAREWELL_MS, undefined, { ref: false })]);
}
