import { once } from "node:events";
import { DEFAULTS } from "../src/experiment/defaults.ts";
import { connectDocker } from "../worker/docker/docker.ts";
import { type RunningContainer, startContainer } from "../worker/docker/start.ts";

/** What any agent needs of Docker: a container, started in the quickest way, that has run `script`. */
export async function bareContainer(image: string, script = "true"): Promise<RunningContainer> {
  const options = { Image: image, Cmd: ["bash", "-c", `${script}; echo; exec cat`], NetworkDisabled: true };
  const container = await startContainer(connectDocker(), DEFAULTS.sandbox, options);
  await once(container.stream, "data");
  return container;
}
