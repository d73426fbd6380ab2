import { frozenExperiment, type Trial } from "../../rig/swetrial.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";
import { bareContainer } from "../bare-container.ts";
import { median, span, timed, watched } from "../measure.ts";
import { miniSweAgent, peerContainersGone } from "../peers.ts";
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
    ours_step_s: median(experiment.trials().map(stepSeconds)),
    ours_mb: ours.peaks.all,
    peer_mb: peer.peaks.all,
    bare_start_s: await startSeconds(tasks),
    bare_start_and_conda_s: await startSeconds(tasks, "source /root/.bashrc"),
  };
};

/** A step's mean time once the container is ready, the model's call included. */
function stepSeconds(trial: Trial): number {
  const times = eventsOf(trial.events(), "action").map(({ at }) => at / 1000);
  return span(times) / (times.length - 1);
}

/** How long this machine takes to start the containers, with no agent at all. */
async function startSeconds(tasks: Task[], script?: string): Promise<number> {
  const { seconds, value } = await timed(() => Promise.all(tasks.map(({ image }) => bareContainer(image, script))));
  await Promise.all(value.map((container) => container[Symbol.asyncDispose]()));
  return seconds;
}
