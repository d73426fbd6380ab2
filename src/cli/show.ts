import { follow, show, type TrialOptions } from "../api/show.ts";
import { follower, storyText } from "../viewer/trial/story-text.ts";
import { writeOutput } from "./output.ts";

export default async function showCommand(name: string, task: string, options: TrialOptions & { follow?: boolean }) {
  if (!options.follow) return writeOutput((await show(name, task, options)).map(storyText).join("\n"), undefined);
  const whatIsNew = follower();
  // This also readies standard output for a reader that leaves early.
  writeOutput("", undefined);
  await follow(name, task, {
    ...options,
    onStory: (story) => process.stdout.write(whatIsNew(story)),
    onIdle: () => console.error(`No command is running ${name}. Waiting for one; Ctrl-C stops.`),
  });
}
