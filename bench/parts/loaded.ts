import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { bundledStrategy } from "../../rig/bundled-strategy.ts";
import { frozenExperiment } from "../../rig/swetrial.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { span } from "../measure.ts";
import { modelPlaying, type Part, readingSteps, STRATEGIES } from "./part.ts";

const NAMES = ["mask", "handoff", "structured"] as const;

/** What the sandbox adds to a step, compactions included: each strategy built in, against itself loaded from a file. */
export const loaded: Part = async ({ tasks: [task], short }) => {
  const steps = short ? 25 : 150;
  await using model = await modelPlaying(() => readingSteps(steps - 1));
  const experiment = await frozenExperiment([task], model.url);
  const arms: Record<string, object> = {};
  for (const name of NAMES) {
    const context = { ...STRATEGIES[name].context, output_cap: 4000 };
    writeFileSync(join(experiment.cwd, `${name}.js`), bundledStrategy(name));
    arms[`${name}_built_in`] = { context };
    arms[`${name}_loaded`] = { context: { ...context, strategy: `${name}.js` } };
  }
  const file = join(experiment.cwd, "experiments/bench.yaml");
  writeFileSync(file, stringify({ ...parse(readFileSync(file, "utf8")), arms }));
  await experiment.swetrial("amend bench --reason arms");
  await experiment.run(1);

  const figures: Record<string, number> = {};
  for (const trial of experiment.trials()) {
    if (trial.measures?.steps !== steps) throw new Error(`${trial.arm} ended early, with ${trial.exit_reason}.`);
    // The first call overlaps the container's start.
    const calls = eventsOf(trial.events(), "call").slice(1);
    figures[`${trial.arm}_step_ms`] = span(calls.map((call) => call.at)) / (steps - 2);
  }
  for (const name of NAMES) {
    figures[`${name}_extra_ms`] =
      Number(figures[`${name}_loaded_step_ms`]) - Number(figures[`${name}_built_in_step_ms`]);
  }
  return figures;
};
