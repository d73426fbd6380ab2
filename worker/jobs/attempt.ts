import { messageOf, Pause } from "../../src/formats/errors.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { FORMAT_VERSION } from "../../src/formats/version.ts";
import type { Job, Stage } from "../../src/queue/jobs.ts";
import { keysOf } from "../../src/queue/redis.ts";
import { asPause } from "../docker/docker.ts";
import { reap } from "../docker/reap.ts";
import type { Journal } from "../trial/trial.ts";
import { Dismissed, Postponed, RedisJournal } from "./journal.ts";
import { type Host, labelsOf } from "./stages.ts";

const LAST_EVENT = { solve: "exit", grade: "verdict" } as const;
const OWNERSHIP_CHECK_MS = 2000;

/**
 * Claims a trial and does one stage of it. Only an infrastructure fault throws, and so uses up an attempt.
 * A job that ends with its stage undone is queued again by the controller, unless the run is paused.
 */
export async function attempt(
  host: Host,
  stage: Stage,
  job: Job,
  work: (host: Host, journal: Journal) => Promise<void>,
): Promise<"ended" | "postponed"> {
  const { redis, signal } = host;
  const keys = keysOf(job.experiment);
  const [code, pause] = await redis.hmget(keys.run, "code", "pause");
  // Grading costs nothing, so it goes on through a pause.
  if (code !== host.code || (pause && stage === "solve")) return "ended";
  const lost = new AbortController();
  let journal: RedisJournal | undefined;
  try {
    signal.throwIfAborted();
    journal = await RedisJournal.read({ redis, keys, trial: job.trial, signal });
    if (eventsOf(journal.events, LAST_EVENT[stage]).length > 0) return "ended";
    const takenOver = !["open", "exit"].includes(journal.events.at(-1)?.type ?? "");
    await journal.append({ type: "claim", worker: host.id, code: host.code, version: FORMAT_VERSION });
    if (takenOver) await reap(host.docker, labelsOf(job));
    using _ = watchOwnership(journal, lost);
    await work({ ...host, signal: AbortSignal.any([signal, lost.signal]) }, journal);
    return "ended";
  } catch (thrown) {
    if (thrown instanceof Dismissed || lost.signal.aborted) return "ended";
    if (thrown instanceof Postponed || signal.aborted) return "postponed";
    const error = asPause(thrown);
    if (!(await noteFault(journal, error))) return "ended";
    if (!(error instanceof Pause)) throw error;
    await redis.hsetnx(keys.run, "pause", `${error.message} (worker ${host.id})`);
    return "ended";
  }
}

/** A lock that has lapsed is no reason to stop: until another worker claims the trial, a call in flight is of use. */
function watchOwnership(journal: RedisJournal, lost: AbortController): Disposable {
  // The next append meets any error of Redis's, and reports it.
  const check = async () => (await journal.isOurs().catch(() => true)) || lost.abort();
  const timer = setInterval(check, OWNERSHIP_CHECK_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** False where the trial is no longer ours: the fault is then only the new owner removing our container. */
async function noteFault(journal: Journal | undefined, error: unknown): Promise<boolean> {
  try {
    await journal?.append({ type: "fault", message: messageOf(error) });
    return true;
  } catch (refusal) {
    if (refusal instanceof Dismissed) return false;
    throw refusal;
  }
}
