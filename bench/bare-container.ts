import { once } from "node:events";
import { connectDocker } from "../worker/sandbox/docker.ts";
import { type Running, startContainer } from "../worker/sandbox/start.ts";

export const LIMITS = { memory_gb: 16, processes: 8192 };

/** What any agent needs of Docker: a container, started in the quickest way, that has run `script`. */
export async function bareContainer(image: string, script = "true"): Promise<Running> {
  const options = { Image: image, Cmd: ["bash", "-c", `${script}; echo; exec cat`], NetworkDisabled: true };
  const container = await startContainer(connectDocker(), LIMITS, options);
  await once(container.stream, "data");
  return container;
}
