import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { median, timed, watched } from "../measure.ts";
import { miniSweAgent, peerContainersGone } from "../peers.ts";
import { run } from "../shell.ts";
import { frozenExperiment, MAIN } from "../swetrial.ts";
import { copies, modelPlaying, type Part, readingSteps } from "./part.ts";

/** Many trials at once on one worker. They edit nothing, so that both sides only solve. */
export const crowd: Part = async ({ tasks: [task], short }) => {
  const [trials, calls] = short ? [4, 3] : [64, 16];
  const tasks = copies(task, trials);
  await using model = await modelPlaying(() => readingSteps(calls - 1), 2000);
  const experiment = await frozenExperiment(tasks, model.url);
  const ours = await watched({ all: /./ }, () => experiment.run(trials));
  const peer = await watched({ all: /./ }, () => miniSweAgent(tasks, model.url, trials));
  await peerContainersGone();
  if (model.totals.calls !== 2 * trials * calls) throw new Error("A trial did not make all of its calls.");
  return {
    ideal_s: calls * 2,
    ours_s: ours.seconds,
    peer_s: peer.seconds,
    ideal_ratio: ours.seconds / (calls * 2),
    ours_mb: ours.peaks.all,
    peer_mb: peer.peaks.all,
  };
};

const READERS = {
  report: "report bench",
  html_report: "report bench --format html --out report.html",
  status: "status bench",
  verify: "verify bench",
};

/** Ten times the trials, on the demo's image. One trial in fifty makes a patch; the others need no harness. */
export const scale: Part = async ({ short }) => {
  const [task] = demoTasks(await ensureDemoImage());
  const fix = demoFixes()[task?.instance_id ?? ""];
  if (!task || !fix) throw new Error("The demo has no tasks.");
  await using model = await modelPlaying((request) => [request.body.includes("Mend it.") ? fix.right : "ls"]);
  const figures: Record<string, number> = {};
  for (const trials of short ? [10, 50] : [500, 5000]) {
    const tasks = copies(task, trials).map((copy, index) =>
      index % 50 ? copy : { ...copy, problem_statement: "Mend it." },
    );
    const experiment = await frozenExperiment(tasks, model.url);
    const { seconds, peaks } = await watched({ controller: / run bench /, redis: /(redis|valkey)-server/ }, () =>
      experiment.run(8),
    );
    figures[`${trials}_run_s`] = seconds;
    figures[`${trials}_controller_mb`] = peaks.controller;
    figures[`${trials}_redis_mb`] = peaks.redis;
    for (const [name, args] of Object.entries(READERS)) {
      figures[`${trials}_${name}_s`] = await medianSeconds(3, () => experiment.swetrial(args));
    }
  }
  return figures;
};

export const startUp: Part = async () => {
  const node_s = await medianSeconds(11, () => run(process.execPath, ["-e", ""]));
  const help_s = await medianSeconds(11, () => run(process.execPath, [MAIN, "--help"]));
  return { node_s, help_s, ratio: help_s / node_s };
};

async function medianSeconds(times: number, work: () => Promise<unknown>): Promise<number> {
  const seconds = [];
  while (seconds.length < times) seconds.push((await timed(work)).seconds);
  return median(seconds);
}
