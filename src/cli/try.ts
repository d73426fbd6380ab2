import { tryTasks } from "../api/try.ts";
import type { RunOptions } from "../controller/controller.ts";
import { titleOf } from "../results/planned-trials.ts";
import { counted, dollars, words } from "../text/figures.ts";
import { plain } from "../text/terminal-text.ts";
import { follower } from "../viewer/trial/story-text.ts";
import { withProgress } from "./progress-line.ts";

interface Flags extends RunOptions {
  arm?: string[];
}

export default async function (name: string, tasks: string[], { arm: arms, ...options }: Flags): Promise<void> {
  const whatIsNew = follower();
  const trials = await withProgress((watching, print) =>
    tryTasks(name, tasks, { ...options, ...watching, arms, onStory: (story) => print(whatIsNew(story)) }),
  );
  for (const { arm, result, folder, earlier } of trials) {
    const { outcome, exit_reason, measures, cost } = result;
    const how = `${words(exit_reason ?? "")} after ${counted(measures?.steps ?? 0, "step")}, ${dollars(cost)}`;
    console.log(plain(`${titleOf({ ...result, arm })}: ${words(outcome)} (${how})\n  ${folder}`));
    if (earlier) console.log("  It had run under these very settings. To pay for another run, delete that folder.");
  }
  console.error(`\nTried tasks stay out of any later formal draw. For an experiment: swetrial register ${name}`);
}
