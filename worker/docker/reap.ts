import type Docker from "dockerode";
import { ignoreStatus, throwAsPause } from "./docker.ts";

/** On every container that swetrial makes. No other container is ever removed. */
export const OUR_LABEL = "swetrial.container";

/** Removes our containers, an agent's or a grader's, that carry all of `labels`. */
export async function reap(docker: Docker, labels: Record<string, string>): Promise<void> {
  const label = [OUR_LABEL, ...Object.entries(labels).map(([name, value]) => `${name}=${value}`)];
  const found = await docker.listContainers({ all: true, filters: { label } }).catch(throwAsPause);
  await Promise.all(found.map(({ Id }) => removeContainer(docker.getContainer(Id))));
}

export async function removeContainer(container: Docker.Container): Promise<void> {
  await container.remove({ force: true, v: true }).catch(async (error) => {
    ignoreStatus(404, 409)(error);
    // The engine is already removing it.
    if (error.statusCode === 409) await container.wait({ condition: "removed" }).catch(ignoreStatus(404));
  });
}
