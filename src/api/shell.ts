import { connectDocker } from "../../worker/docker/docker.ts";
import { ImageDelayed } from "../../worker/images/delayed.ts";
import { Images } from "../../worker/images/images.ts";
import { imageSettings } from "../../worker/images/settings.ts";
import { openSandbox } from "../../worker/sandbox/container.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { eventsOf } from "../formats/journal.ts";
import { latest, latestDraw } from "../formats/ledger-entry.ts";
import { loadPinned } from "../ledger/draft.ts";
import { readLedger } from "../ledger/ledger.ts";
import { planToTry } from "../ledger/plan-to-try.ts";
import { trialPath } from "../results/folders.ts";
import { readTrialEvents } from "../results/trial-events.ts";
import { readTrialConfig } from "../viewer/trial/stories.ts";
import { locate } from "./project.ts";
import { runBash, type ShellStreams } from "./shell-terminal.ts";
import { type TrialOptions, trialsOfTask } from "./show.ts";

export interface ShellOptions extends TrialOptions, ShellStreams {
  signal?: AbortSignal;
  /** Called before the shell opens. `rejection` is what the patch tools said, where the patch did not apply. */
  onReady?(ready: { trial: string; empty: boolean; rejection: string | undefined }): void;
}

/** Runs bash in a new container of the task, with a trial's patch applied, and gives its exit code. Stores nothing. */
export async function shell(name: string, task: string, options: ShellOptions): Promise<number> {
  const { signal = new AbortController().signal } = options;
  const experiment = locate(name, options);
  const { id, patch, pin } = chooseTrial(experiment, task, options);
  const { plan, tasks } = id.split === "try" ? await planToTry(experiment, [task]) : await registeredPlan(experiment);
  const imageName = tasks.get(task)?.image;
  if (!imageName) throw new Refusal(`The dataset no longer has ${task}. Restore the one that was registered.`);

  const docker = connectDocker();
  const images = new Images(docker, imageSettings());
  using image = await images
    .use(imageName, pin ?? plan.pins.images[imageName], plan.platform, signal)
    .catch((error) => {
      throw error instanceof ImageDelayed ? new Error([error.message, ...images.notices()].join(" ")) : error;
    });
  const limits = readTrialConfig(experiment, id)?.sandbox ?? plan.grading;
  await using sandbox = await openSandbox(docker, { image: image.id, limits, labels: {}, signal });
  const rejection = patch === "" ? undefined : await sandbox.apply(patch);
  options.onReady?.({ trial: trialPath(id), empty: patch === "", rejection });
  return await runBash(docker, sandbox.id, options, signal);
}

async function registeredPlan(experiment: Experiment) {
  const ledger = readLedger(experiment);
  const { tasks } = await loadPinned(experiment.root, latestDraw(ledger).dataset, ledger);
  return { plan: latest(ledger).plan, tasks };
}

/** Of a trial that was run again, the rerun, since that is the one that counts. */
function chooseTrial(experiment: Experiment, task: string, options: TrialOptions) {
  const patched = trialsOfTask(experiment, task, options).rows.flatMap((row) =>
    row.ids.flatMap((id) => {
      const events = readTrialEvents(experiment, id);
      const pin = eventsOf(events, "verdict").at(-1)?.image ?? eventsOf(events, "start").at(-1)?.image;
      return eventsOf(events, "exit").map(({ patch }) => ({ id, row, patch, pin }));
    }),
  );
  const arms = new Set(patched.map(({ row }) => row.arm));
  if (arms.size > 1) throw new Refusal(`Choose an arm with --arm: ${[...arms].join(", ")}.`);
  const chosen = patched.findLast(({ row }) => row === patched[0]?.row);
  if (chosen) return chosen;
  throw new Refusal(`${task} has no patch there: it has not run to its end, or only its outcome was imported.`);
}
