// A job is one stage of one trial: solving it, or grading its patch. This folder takes jobs from the queue, claims
// their trials, and keeps their journals in Redis.

import { UnrecoverableError } from "bullmq";
import { messageOf, Pause } from "../../src/formats/errors.ts";
import { SetAside } from "../../src/formats/evidence.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { FORMAT_VERSION } from "../../src/formats/version.ts";
import { type GradeJob, SET_ASIDE, type SolveJob } from "../../src/queue/jobs.ts";
import { keysOf } from "../../src/queue/redis.ts";
import { asPause } from "../docker/docker.ts";
import { reap } from "../docker/reap.ts";
import { ImageDelayed } from "../images/delayed.ts";
import type { Journal } from "../trial/trial.ts";
import { Dismissed, Postponed, RedisJournal } from "./journal.ts";
import { activityOf, gradeTrial, type Host, labelsOf, pinnedImage, solveTrial } from "./stages.ts";

const OWNERSHIP_CHECK_MS = 2000;
const POSTPONE_MS = 1000;
/** A paused run ends only when every job has come back. */
const LONGEST_POSTPONE_MS = 10_000;
// A dead worker's reservation is freed only by a takeover, which needs a free place. An outside agent that gives up
// its place must start again, so it waits longer.
const BUDGET_PATIENCE_MS = { builtin: 30_000, outside: 30 * 60_000 };

/** The job is to come back after this long, at no cost in attempts. */
export interface Postponement {
  ms: number;
}

/**
 * Claims a trial and does one stage of it. Only an infrastructure fault throws, and so uses up an attempt.
 * A job that ends with its stage undone is queued again by the controller, unless the run is paused.
 */
export async function attempt(host: Host, job: SolveJob | GradeJob): Promise<Postponement | undefined> {
  const { redis, signal } = host;
  const keys = keysOf(job.experiment);
  const solving = "problem" in job;
  const [code, pause] = await redis.hmget(keys.run, "code", "pause");
  // Grading costs nothing, so it goes on through a pause.
  if (code !== host.code || (pause && solving)) return undefined;
  const lost = new AbortController();
  let journal: RedisJournal | undefined;
  try {
    signal.throwIfAborted();
    const patienceMs = BUDGET_PATIENCE_MS[solving && job.config.agent ? "outside" : "builtin"];
    journal = await RedisJournal.read({ redis, keys, trial: job.trial, signal, patienceMs }, { withFiles: solving });
    if (eventsOf(journal.events, solving ? "exit" : "verdict").length > 0) return undefined;
    await claimAndWork({ ...host, signal: AbortSignal.any([signal, lost.signal]) }, job, journal, lost);
    return undefined;
  } catch (thrown) {
    if (thrown instanceof Dismissed || lost.signal.aborted) return undefined;
    if (thrown instanceof ImageDelayed) return { ms: Math.min(thrown.ms, LONGEST_POSTPONE_MS) };
    if (thrown instanceof Postponed || signal.aborted) return { ms: POSTPONE_MS };
    const error = asPause(thrown);
    // The code that gives advice does not know the experiment's name.
    const message = messageOf(error).replace(/(?<=swetrial [a-z]+ )NAME\b/g, job.name);
    if (!(await noteFault(journal, message))) return undefined;
    if (error instanceof SetAside) throw new UnrecoverableError(SET_ASIDE + message);
    if (!(error instanceof Pause)) throw new Error(message, { cause: error });
    await redis.hsetnx(keys.run, "pause", `${message} (worker ${host.id})`);
    return undefined;
  }
}

/** The image comes before the claim, so that a trial that has to wait for it leaves no mark in its journal. */
async function claimAndWork(host: Host, job: SolveJob | GradeJob, journal: RedisJournal, lost: AbortController) {
  const needsImage = eventsOf(journal.events, "exit")[0]?.patch !== "";
  if (needsImage) host.grader.warm();
  using image = needsImage ? await pinnedImage(host, job) : undefined;
  using turn = host.turns.join();
  if (image) await turn.take();
  host.signal.throwIfAborted();
  const takenOver = !["open", "exit"].includes(journal.events.at(-1)?.type ?? "");
  await journal.append({ type: "claim", worker: host.id, code: host.code, version: FORMAT_VERSION });
  host.log(activityOf(job));
  if (takenOver) await reap(host.docker, labelsOf(job));
  using _ = watchOwnership(journal, lost);
  // The next trial need not wait while this one's container is removed.
  if (!("problem" in job)) return await gradeTrial(host, job, journal, image, turn.release);
  using paced = host.pace?.watch(journal, turn, job.config);
  if (image) await solveTrial(host, job, callingAtExit(paced ?? journal, turn.release), image);
}

function callingAtExit(journal: Journal, atExit: () => void): Journal {
  return {
    events: journal.events,
    append(event) {
      if (event.type === "exit") atExit();
      return journal.append(event);
    },
  };
}

/** A lock that has lapsed is no reason to stop: until another worker claims the trial, a call in flight is of use. */
function watchOwnership(journal: RedisJournal, lost: AbortController): Disposable {
  // The next append meets any error of Redis's, and reports it.
  const check = async () => (await journal.isOurs().catch(() => true)) || lost.abort();
  const timer = setInterval(check, OWNERSHIP_CHECK_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** False where the trial is no longer ours: the fault is then only the new owner removing our container. */
async function noteFault(journal: Journal | undefined, message: string): Promise<boolean> {
  try {
    await journal?.append({ type: "fault", message });
    return true;
  } catch (refusal) {
    if (refusal instanceof Dismissed) return false;
    throw refusal;
  }
}
