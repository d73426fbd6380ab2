import type { Redis } from "ioredis";
import type { Platform } from "../formats/config.ts";
import { Refusal } from "../formats/errors.ts";
import { VERSION } from "../formats/installation.ts";
import type { Plan } from "../formats/plan.ts";
import { PROTOCOL } from "../queue/jobs.ts";
import { listWorkers, type WorkerInfo } from "../queue/workers.ts";

const GRACE_MS = 4000;

/** Watches for workers that can take a plan's jobs, and passes on what holds them up. */
export class Roster {
  /** The trials that those workers can run at once. */
  capacity = 0;
  readonly #plan: Plan;
  readonly #tell: (news: string) => void;
  #told = new Set<string>();
  #everStaffed = false;
  #staffedAt = Date.now();

  constructor(plan: Plan, tell: (news: string) => void) {
    this.#plan = plan;
    this.#tell = tell;
  }

  async update(redis: Redis, local: boolean): Promise<void> {
    const workers = await listWorkers(redis);
    const refusals = workers.flatMap((worker) => refusal(worker, this.#plan) ?? []);
    const able = workers.filter((worker) => !refusal(worker, this.#plan));
    this.capacity = able.reduce((sum, worker) => sum + worker.concurrency, 0);
    if (able.length > 0) {
      this.#everStaffed = true;
      this.#staffedAt = Date.now();
    }
    const waited = Date.now() - this.#staffedAt >= GRACE_MS;
    if (refusals[0] && !this.#everStaffed && (local || waited)) throw new Refusal(refusals[0]);
    const notices = able.flatMap((worker) => worker.notices);
    const news = new Set([...refusals, ...notices, ...(waited && !local ? [NO_WORKER] : [])]);
    for (const line of news) if (!this.#told.has(line)) this.#tell(line);
    this.#told = news;
  }
}

const NO_WORKER = "No worker is connected, so the trials wait. Start one with `swetrial worker --redis URL`.";

function refusal({ id, code, protocol, platform }: WorkerInfo, plan: Plan): string | undefined {
  if (protocol !== PROTOCOL) {
    return `Worker ${id} refuses the jobs: it is of another release. Install swetrial ${VERSION} there, and start it again.`;
  }
  if (code !== plan.fingerprint.code) {
    const fix = "Install the plan's release there, or upgrade both and record it with `swetrial amend`.";
    return `Worker ${id} refuses the jobs: its code (${code}) differs from the plan's (${plan.fingerprint.code}). ${fix}`;
  }
  return platform === plan.platform ? undefined : `Worker ${id} refuses the jobs: ${wrongPlatform(platform, plan)}`;
}

export function wrongPlatform(platform: Platform, plan: Plan): string {
  const fix = `Use a ${plan.platform} machine, or a fleet of them with --redis.`;
  return `its architecture is ${platform}, and the plan's platform is ${plan.platform}. ${fix}`;
}
