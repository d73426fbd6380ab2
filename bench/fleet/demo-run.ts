import assert from "node:assert/strict";
import { frozenExperiment } from "../../rig/swetrial.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { startModelServer } from "../../src/demo/model-server.ts";
import { demoScript } from "../../src/demo/script.ts";
import { demoTasks } from "../../src/demo/tasks.ts";
import { eventsOf } from "../../src/formats/journal.ts";

export const KEY = "fleet-key";

/** The demo's tasks, twice each, with a scripted model at `host` that is slow enough for workers to share them. */
export async function demoRun(host: string, fleet: NodeJS.ProcessEnv) {
  const tasks = demoTasks(await ensureDemoImage());
  const script = demoScript(tasks);
  const model = await startModelServer(async (request) => ({ ...(await script(request)), delay_ms: 500 }), {
    host,
    key: KEY,
  });
  // The controller's own key is wrong, so only the fleet's workers can have called the model.
  const experiment = await frozenExperiment(tasks, model.url, { repeats: 2 });
  Object.assign(experiment.env, fleet);
  return {
    model,
    swetrial: experiment.swetrial,
    [Symbol.asyncDispose]: model.close,
    /** Checks the finished run, and gives each trial's workers in the order in which they solved it. */
    async check(): Promise<string[][]> {
      await experiment.swetrial("verify bench");
      const trials = experiment.trials();
      assert.deepEqual([trials.length, trials.filter((trial) => trial.resolved).length], [12, 8]);
      const solvers = trials.map((trial) => {
        const events = trial.events();
        const solving = events.slice(
          0,
          events.findIndex((event) => event.type === "exit"),
        );
        return [...new Set(eventsOf(solving, "claim").map((claim) => claim.worker))];
      });
      assert.equal(new Set(solvers.flat()).size, 2, "Both workers solve trials.");
      const journalled = trials.flatMap((trial) => eventsOf(trial.events(), "call")).length;
      console.log(`12 trials, 8 resolved, as scripted. ${model.totals.calls} calls served, ${journalled} journalled.`);
      return solvers;
    },
  };
}
