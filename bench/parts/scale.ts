import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "csv-stringify/sync";
import { frozenExperiment } from "../../rig/swetrial.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { timed, watched } from "../measure.ts";
import { copies, modelPlaying, type Part } from "./part.ts";

/** In order, on the finished run. */
const commandsAfter = (task: string) => ({
  report: "report bench",
  html_report: "report bench --format html --out report.html",
  status: "status bench",
  verify: "verify bench",
  show: `show bench ${task} --repeat 1`,
  export: "export bench --format atif",
  run_again: "run bench --split formal",
  import: "import bench outcomes.csv --arm other",
  amend: "amend bench --repin --reason Timing",
});

/**
 * As many tasks as SWE-bench Verified has, once and ten times, on the demo's image. One trial in fifty makes a patch;
 * the others need no harness.
 */
export const scale: Part = async ({ short }) => {
  const [task] = demoTasks(await ensureDemoImage());
  const fix = demoFixes()[task?.instance_id ?? ""];
  if (!task || !fix) throw new Error("The demo has no tasks.");
  await using model = await modelPlaying((request) => [request.body.includes("Mend it.") ? fix.right : "ls"]);
  const tasks = copies(task, short ? 5 : 500).map((copy, index) =>
    index % 50 ? copy : { ...copy, problem_statement: "Mend it." },
  );
  const figures: Record<string, number> = {};
  for (const repeats of [1, 10]) {
    const trials = tasks.length * repeats;
    const frozen = await timed(() => frozenExperiment(tasks, model.url, { repeats }));
    const experiment = frozen.value;
    const { seconds, peaks } = await watched({ controller: / run bench /, redis: /(redis|valkey)-server/ }, () =>
      experiment.run(8),
    );
    figures[`${trials}_register_and_freeze_s`] = frozen.seconds;
    figures[`${trials}_run_s`] = seconds;
    figures[`${trials}_controller_mb`] = peaks.controller;
    figures[`${trials}_redis_mb`] = peaks.redis;

    const outcomes = experiment.trials().map(({ task, repeat, resolved }) => [task, repeat, String(resolved)]);
    writeFileSync(
      join(experiment.cwd, "outcomes.csv"),
      stringify([["instance_id", "repeat", "resolved"], ...outcomes]),
    );
    for (const [name, args] of Object.entries(commandsAfter(`${task.instance_id}-0`))) {
      figures[`${trials}_${name}_s`] = (await timed(() => experiment.swetrial(args))).seconds;
    }
  }
  return figures;
};
