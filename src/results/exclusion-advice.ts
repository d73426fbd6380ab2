import type { Experiment } from "../formats/experiment.ts";

const SHOWN = 10;

/** The way on from tasks that can get no result. */
export function howToExclude(experiment: Experiment, tasks: readonly string[]): string {
  const entries = tasks.slice(0, SHOWN).map((task) => `    - { task: ${JSON.stringify(task)}, reason: "..." }`);
  return [
    `To go on without ${tasks.length === 1 ? "that task" : "those tasks"}, in every arm, add to ${experiment.file}:`,
    "  exclusions:",
    ...entries,
    ...(tasks.length > SHOWN ? [`    # and ${tasks.length - SHOWN} more`] : []),
    `and record it with: swetrial amend ${experiment} --reason "..."`,
  ].join("\n");
}
