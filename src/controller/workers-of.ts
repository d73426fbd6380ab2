import type { Experiment } from "../formats/experiment.ts";
import { workFolder } from "../ledger/lock.ts";
import { connectRedis } from "../queue/redis.ts";
import { listWorkers, type WorkerInfo } from "../queue/workers.ts";
import { privateAddress } from "./private-redis.ts";

/** The workers on a fleet's Redis or, without one, those of the experiment's run on this machine. */
export async function workersOf(experiment: Experiment, fleet: string | undefined): Promise<WorkerInfo[]> {
  const address = fleet ?? privateAddress(workFolder(experiment));
  if (!address) return [];
  // A killed run leaves the address of a private Redis that is gone.
  using redis = await (fleet ? connectRedis(address) : connectRedis(address).catch(() => undefined));
  if (!redis) return [];
  // A run waits for a Redis that goes away. A reader must not, since a private one ends with its run.
  redis.options.retryStrategy = () => null;
  return await (fleet ? listWorkers(redis) : listWorkers(redis).catch(() => []));
}
