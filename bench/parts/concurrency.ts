import { frozenExperiment } from "../../rig/swetrial.ts";
import { watched } from "../measure.ts";
import { copies, modelPlaying, type Part, readingSteps } from "./part.ts";

const CALL_MS = 2000;

/** The same trials with no `--concurrency` and with 4 at a time. They edit nothing, so that only solving is timed. */
export const concurrency: Part = async ({ tasks: [task], short }) => {
  const [trials, calls] = short ? [8, 2] : [64, 8];
  await using model = await modelPlaying(() => readingSteps(calls - 1), CALL_MS);

  async function runWith(atOnce: number | undefined) {
    const experiment = await frozenExperiment(copies(task, trials), model.url);
    const { seconds, peaks } = await watched({ all: /./ }, () => experiment.run(atOnce));
    const whole = experiment
      .trials()
      .filter((trial) => trial.exit_reason === "submitted" && trial.measures?.steps === calls);
    if (whole.length !== trials) throw new Error("A trial did not make all of its calls.");
    return { seconds, megabytes: peaks.all };
  }

  const [byDefault, byFour] = [await runWith(undefined), await runWith(4)];
  return {
    default_s: byDefault.seconds,
    default_mb: byDefault.megabytes,
    four_at_a_time_s: byFour.seconds,
    default_concurrency_ratio: byFour.seconds / byDefault.seconds,
  };
};
