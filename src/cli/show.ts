import { follow, show, type TrialOptions } from "../api/show.ts";
import { follower, storyText } from "../viewer/trial/story-text.ts";
import { writeOut } from "./output.ts";

export default async function (name: string, task: string, options: TrialOptions & { follow?: boolean }) {
  if (!options.follow) return writeOut((await show(name, task, options)).map(storyText).join("\n"));
  const whatIsNew = follower();
  await follow(name, task, {
    ...options,
    onStory: (story) => writeOut(whatIsNew(story)),
    onIdle: () => console.error(`No command is running ${name}. Waiting for one; Ctrl-C stops.`),
  });
}
