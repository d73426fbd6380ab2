import { messageOf } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { howToExclude } from "../results/exclusion-advice.ts";
import type { Tally } from "./run-events.ts";

export const GO_ON = "What is done is kept, and the same command goes on from here.";
const SHOWN = 10;

/** A trial that this run has given up on. */
export interface MissingTrial {
  id: TrialId;
  why: string;
}

/** Says why a run ended with trials left, and how to get to a result. `stopped` is why it ended early, if it did. */
export function unfinishedRun(
  experiment: Experiment,
  { total, done }: Tally,
  missing: readonly MissingTrial[],
  stopped: string | undefined,
): Error {
  const firstOfEachTask = missing.filter(({ id }, at) => at === missing.findIndex((one) => one.id.task === id.task));
  const tasks = firstOfEachTask.map(({ id }) => id.task);
  const left = `${total - done} of ${total} trials are missing, and none of them is scored. ${GO_ON}`;
  const whys = firstOfEachTask.slice(0, SHOWN).map(({ why }) => why);
  // Where several tasks were tried and none got a result, the cause is not the tasks'.
  const exclusion =
    done > 0 || tasks.length === 1 ? [`Mend the cause if you can. ${howToExclude(experiment, tasks)}`] : [];
  const lines = stopped ? [stopped, left] : [...whys, ...exclusion, left];
  return new Error(lines.join("\n"));
}

/** A Redis that refuses writes says why in its first word. */
const REDIS_FIXES: Record<string, string> = {
  OOM: "Raise its maxmemory",
  MISCONF: "Free some space on its disk",
  READONLY: "Give the address of the primary, not of a replica",
};

export function asRedisRefusal(error: unknown): unknown {
  // A transaction that is refused has the reason with its commands.
  const said = messageOf((error as { previousErrors?: unknown[] } | undefined)?.previousErrors?.[0] ?? error);
  const [, kind = ""] = /(?:^|: |-)(OOM|MISCONF|READONLY) /.exec(said) ?? [];
  return kind ? new Error(`Redis refuses to write: ${said}\n${REDIS_FIXES[kind]}. ${GO_ON}`) : error;
}
