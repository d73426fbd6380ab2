import { type ConfigFile, runHash } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { type Result, summarizeRun, upToExit } from "../formats/result.ts";
import { readConfigFile, readJournal, trialPath } from "../results/folders.ts";
import { hashRun } from "../results/trial-events.ts";
import { firstDifference } from "./trial-files.ts";

/** Checks a regrade against the run that it took its patch from. Gives what is wrong, if anything is. */
export function reuseProblem(
  experiment: Experiment,
  result: Result,
  configFile: ConfigFile,
  events: readonly JournalEvent[],
): string | undefined {
  const [reuse] = eventsOf(events, "reuse");
  if (!reuse) return undefined;
  const from = trialPath(reuse.trial);
  const sameTrial = trialPath({ ...reuse.trial, config: result.config }) === trialPath(result);
  if (!sameTrial) return `takes the patch of another trial, ${from}`;
  const run = upToExit(readJournal(experiment, reuse.trial));
  // A tuning trial may have been deleted, or run again, since.
  if (hashRun(run) !== reuse.hash)
    return result.split === "formal" ? `takes a patch that ${from} does not hold` : undefined;
  if (runHash(readConfigFile(experiment, reuse.trial)) !== runHash(configFile))
    return `takes the patch of ${from}, which ran under other settings`;
  if (eventsOf(events, "request").length > 0) return "calls a model, though it only grades a stored patch";
  const [exit, original] = [events, run].map((some) => ({ ...eventsOf(some, "exit")[0], at: 0 }));
  if (hashValue(exit) !== hashValue(original)) return `has another patch or exit reason than ${from}`;
  const differing = firstDifference(reuse.summary, summarizeRun(run));
  return differing && `has a value of ${differing} that ${from} does not give`;
}
