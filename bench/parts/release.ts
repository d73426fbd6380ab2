import { join } from "node:path";
import { modelPlaying, type Part } from "./part.ts";
import { commandsAskedFor, ourLap } from "./race.ts";

/** End to end, against another release of swetrial. */
export const release: Part = async ({ tasks }) => {
  const folder = process.env.SWETRIAL_BENCH_RELEASE;
  if (!folder) throw new Error("Set SWETRIAL_BENCH_RELEASE to the folder of a release that is built.");
  await using model = await modelPlaying((request) => commandsAskedFor(request, tasks));
  const ours_s = (await ourLap(tasks, model.url)).seconds;
  const release_s = (await ourLap(tasks, model.url, {}, join(folder, "dist/src/cli/main.js"))).seconds;
  return { ours_s, release_s, ratio: release_s / ours_s };
};
