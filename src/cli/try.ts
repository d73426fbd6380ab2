import { tryTasks } from "../api/try.ts";
import type { RunOptions } from "../controller/controller.ts";
import { titleOf } from "../results/planned-trials.ts";
import { counted, dollars, words } from "../text/figures.ts";
import { plain } from "../text/terminal-text.ts";
import type { Part, TrialStory } from "../viewer/data/trial.ts";
import { follower } from "../viewer/trial/story-text.ts";
import { withProgress } from "./progress-line.ts";

const OUTPUT_LINES = 8;
const LINE_CHARACTERS = 160;

interface Flags extends RunOptions {
  arm?: string[];
}

export default async function (name: string, tasks: string[], { arm: arms, ...options }: Flags): Promise<void> {
  const whatIsNew = follower();
  const trials = await withProgress((watching, print) =>
    tryTasks(name, tasks, { ...options, ...watching, arms, onStory: (story) => print(whatIsNew(inShort(story))) }),
  );
  for (const { arm, result, folder, earlier } of trials) {
    const { outcome, exit_reason, measures, cost } = result;
    const how = `${words(exit_reason ?? "")} after ${counted(measures?.steps ?? 0, "step")}, ${dollars(cost)}`;
    console.log(plain(`${titleOf({ ...result, arm })}: ${words(outcome)} (${how})\n  ${folder}`));
    if (earlier) console.log("  It had run under these very settings. To pay for another run, delete that folder.");
  }
  console.error(`\nFor whole outputs: swetrial show ${name} ${tasks[0]}`);
  console.error(`Tried tasks stay out of any later formal draw. For an experiment: swetrial register ${name}`);
}

/** Only the start of each command's output, so that the steps can be followed. `show` has the rest. */
function inShort(story: TrialStory): TrialStory {
  return { ...story, timeline: story.timeline.map((step) => ({ ...step, parts: step.parts.map(startOf) })) };
}

function startOf(part: Part): Part {
  if (part.kind !== "output") return part;
  const lines = (part.shown ?? part.text).trimEnd().split("\n");
  const start = lines.slice(0, OUTPUT_LINES).map((line) => line.slice(0, LINE_CHARACTERS));
  if (lines.length > OUTPUT_LINES) start.push(`[${counted(lines.length - OUTPUT_LINES, "more line")}]`);
  return { ...part, shown: start.join("\n") };
}
