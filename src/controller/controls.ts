import { isDeepStrictEqual } from "node:util";
import { suppliedConfigFile } from "../formats/config-file.ts";
import type { Plan } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import { CONTROL_TRIES, EXPECTED_OUTCOME, sampled } from "../ledger/controls.ts";
import { readLedger } from "../ledger/ledger.ts";
import { type ControlsRound, recordPins } from "../ledger/run-entries.ts";
import { hashed, splitByResult, suppliedPatch, taskById } from "../results/planned-trials.ts";
import type { ResultStore } from "../results/result-store.ts";
import type { PlannedTrial } from "../results/trial-finder.ts";
import { type RunOptions, runTrials } from "./controller.ts";
import { NO_OP_PATCH } from "./no-op-patch.ts";

const CONTROLS = [
  { arm: "gold", patchOf: (task: Task) => task.patch, failure: "The gold patch did not resolve" },
  { arm: "noop", patchOf: () => NO_OP_PATCH, failure: "A no-op did not fail the tests" },
] as const;

/**
 * Grades both controls on every sampled task but those that the user has excluded, whose images may not even start.
 * An unfinished round is resumed; a finished one is never reused.
 */
export async function runControls(
  run: { store: ResultStore; plan: Plan; tasks: Map<string, Task> } & RunOptions,
): Promise<ControlsRound> {
  const { store, plan, tasks } = run;
  const rounds = readLedger(store.experiment).flatMap((entry) => entry.controls ?? []);
  const origin = `round ${rounds.length + 1}`;
  const failedBefore = rounds.flatMap(({ exclusions }) => exclusions);
  const byUser = plan.exclusions.filter((own) => !failedBefore.some((failed) => isDeepStrictEqual(failed, own)));
  const skipped = byUser.map(({ task }) => task);
  const checks = sampled(plan)
    .filter((task) => !skipped.includes(task))
    .flatMap((task) =>
      CONTROLS.map(({ arm, patchOf, failure }) => {
        const { configFile, config } = hashed(suppliedConfigFile(plan, arm, origin));
        const passed = (result: Result) => result.outcome === EXPECTED_OUTCOME[arm];
        const tryOf = (repeat: number): PlannedTrial => ({
          id: { split: "controls", arm, config, task, repeat },
          configFile,
          opening: suppliedPatch(patchOf(taskById(tasks, task))),
          next: (result) => (passed(result) || repeat === CONTROL_TRIES ? undefined : tryOf(repeat + 1)),
        });
        return { task, failure, passed, work: tryOf(1) };
      }),
    );
  await runTrials({
    ...run,
    work: checks.map(({ work }) => work),
    keepPins: (pins) => recordPins(store.experiment, pins),
  });

  const exclusions = checks.flatMap(({ task, failure, passed, work }) => {
    const { results } = splitByResult(store, [work]);
    const outcomes = results.map((result) => result.outcome).join(", ");
    return results.some(passed) ? [] : { task, reason: `${failure} in ${CONTROL_TRIES} tries (${outcomes}).` };
  });
  return { plan, origin, exclusions, ...(skipped.length > 0 && { skipped }) };
}
