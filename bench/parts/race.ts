// The work on which tools are compared: from a file of real tasks to their verdicts, by the same commands.

import { frozenExperiment } from "../../rig/swetrial.ts";
import type { ModelRequest } from "../../src/demo/model-server.ts";
import type { Task } from "../../src/formats/task.ts";
import { timed } from "../measure.ts";
import { commandsFor, taskAskedAbout } from "../real-tasks/commands.ts";

export const AT_ONCE = 2;

/** One task in four is left unfixed, so that a tool that resolved everything would be found out. */
function isFixed(task: Task, tasks: Task[]): boolean {
  return tasks.indexOf(task) % 4 !== 1;
}

export function commandsOf(task: Task, tasks: Task[]): string[] {
  return commandsFor(task, isFixed(task, tasks) ? "right" : "idle");
}

export function commandsAskedFor(request: ModelRequest, tasks: Task[]): string[] {
  return commandsOf(taskAskedAbout(request, tasks), tasks);
}

/** Times `register`, `freeze` and `run`. `main` is the command of another release. */
export async function ourLap(tasks: Task[], modelUrl: string, settings?: object, main?: string) {
  const { seconds, value } = await timed(async () => {
    const experiment = await frozenExperiment(tasks, modelUrl, settings, main);
    await experiment.run(AT_ONCE);
    return experiment;
  });
  const trials = value.trials();
  requireRightVerdicts("swetrial", new Map(trials.map((trial) => [trial.task, trial.resolved])), tasks);
  return { seconds, trials };
}

export function requireRightVerdicts(tool: string, verdicts: Map<string, boolean>, tasks: Task[]): void {
  const wrong = tasks.find((task) => verdicts.get(task.instance_id) !== isFixed(task, tasks));
  if (wrong) throw new Error(`${tool} gave a wrong verdict, or none, on ${wrong.instance_id}. See bench/out/work.`);
}
