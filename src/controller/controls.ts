import { CONTROL_TRIES, EXPECTED_OUTCOME, sampled } from "../plan/controls.ts";
import { readLedger } from "../plan/ledger.ts";
import type { Plan } from "../plan/plan.ts";
import { type ControlsRound, recordPins } from "../plan/record.ts";
import { givenSetup } from "../plan/setup.ts";
import { NO_OP_PATCH } from "../protocol/controls.ts";
import type { Task } from "../protocol/task.ts";
import type { Result } from "../results/result.ts";
import type { Store } from "../results/store.ts";
import { conduct, type Where } from "./conduct.ts";
import { hashed, takeStock, taskOf, type Work } from "./work.ts";

const CONTROLS = [
  { arm: "gold", patchOf: (task: Task) => task.patch, failure: "The gold patch did not resolve" },
  { arm: "noop", patchOf: () => NO_OP_PATCH, failure: "A no-op did not fail the tests" },
] as const;

/** Grades both controls on every sampled task. An unfinished round is resumed; a finished one is never reused. */
export async function runControls(
  run: { store: Store; plan: Plan; tasks: Map<string, Task> } & Where,
): Promise<ControlsRound> {
  const { store, plan, tasks } = run;
  const origin = `round ${readLedger(store.name).filter((entry) => entry.controls).length + 1}`;
  const checks = sampled(plan).flatMap((task) =>
    CONTROLS.map(({ arm, patchOf, failure }) => {
      const { setup, config } = hashed(givenSetup(plan, arm, origin));
      const passed = (result: Result) => result.outcome === EXPECTED_OUTCOME[arm];
      const attempt = (repeat: number): Work => ({
        id: { split: "controls", arm, config, task, repeat },
        setup,
        patch: patchOf(taskOf(tasks, task)),
        next: (result) => (passed(result) || repeat === CONTROL_TRIES ? undefined : attempt(repeat + 1)),
      });
      return { task, failure, passed, work: attempt(1) };
    }),
  );
  await conduct({ ...run, work: checks.map(({ work }) => work), keepPins: (pins) => recordPins(store.name, pins) });

  const exclusions = checks.flatMap(({ task, failure, passed, work }) => {
    const { results } = takeStock(store, [work]);
    const outcomes = results.map((result) => result.outcome).join(", ");
    return results.some(passed) ? [] : { task, reason: `${failure} in ${CONTROL_TRIES} tries (${outcomes}).` };
  });
  return { plan, origin, exclusions };
}
