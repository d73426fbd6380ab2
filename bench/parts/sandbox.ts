import { ensureDemoImage } from "../../src/demo/image.ts";
import { DEFAULTS } from "../../src/experiment/defaults.ts";
import { connectDocker } from "../../worker/docker/docker.ts";
import { ByteStore } from "../../worker/sandbox/byte-store.ts";
import { openSandbox } from "../../worker/sandbox/container.ts";
import { bareContainer } from "../bare-container.ts";
import { medianSeconds, timed } from "../measure.ts";
import type { Part } from "./part.ts";

/** Where a trial's overhead goes, piece by piece, on repositories of three sizes. */
export const sandbox: Part = async ({ tasks }) => {
  const images = new Map([["demo", await ensureDemoImage()]]);
  for (const { repo, image } of tasks) images.set(repo.replace(/.*\//, ""), image);
  const figures: Record<string, number> = {};
  for (const [name, image] of images) {
    for (const [piece, seconds] of Object.entries(await pieces(name, image)))
      figures[`${name}_${piece}_ms`] = 1000 * seconds;
  }
  return figures;
};

async function pieces(project: string, image: string) {
  const bare = await timed(() => bareContainer(image));
  const removal = await timed(async () => bare.value[Symbol.asyncDispose]());
  const options = { image, limits: DEFAULTS.sandbox, labels: {}, signal: new AbortController().signal };
  const opened = await timed(() => openSandbox(connectDocker(), options));
  await using sandbox = opened.value;
  const store = new ByteStore([], async () => {});
  const tracked = (command: string) => Promise.all([sandbox.run(command, 60), sandbox.save(store)]);
  const idle_step = await medianSeconds(21, () => tracked("true"));
  // Python writes its caches into many folders, each of which must then be searched at every step.
  await tracked(`python -m compileall -q ${project}`);
  return {
    bare_start: bare.seconds,
    bare_removal: removal.seconds,
    open: opened.seconds,
    idle_step,
    idle_step_after_python: await medianSeconds(21, () => tracked("true")),
    editing_step: await medianSeconds(5, () => tracked("echo >>edited")),
    temporary_file_step: await medianSeconds(5, () => tracked("date +%N >/tmp/$RANDOM")),
    patch: await medianSeconds(5, () => sandbox.patch()),
  };
}
