// Inspect and Harbor, run on the benchmark's tasks. Each gets the quickest settings that an ordinary user would choose.

import { run } from "../../rig/shell.ts";
import { scriptedEnvironment } from "../../src/demo/experiment.ts";
import { packagePath } from "../../src/formats/installation.ts";

/** How long a tool took from its start to its verdicts, and whether each task was resolved, by its id. */
export interface Lap {
  seconds: number;
  verdicts: Map<string, boolean>;
}

export const FOLDER = packagePath("bench/frameworks");

/** No network, as in our containers, and no wait of 10 s for a process that ignores the signal to stop. */
export const SERVICE = { network_mode: "none", stop_grace_period: "0s", pull_policy: "never" };

/** Keeps a framework off the network and out of the user's own files. */
export function frameworkEnvironment(modelUrl: string, folder: string): NodeJS.ProcessEnv {
  return {
    ...scriptedEnvironment(modelUrl),
    HARBOR_TELEMETRY: "0",
    HF_HUB_OFFLINE: "1",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    XDG_CACHE_HOME: folder,
    XDG_DATA_HOME: folder,
    PYTHONPATH: FOLDER,
  };
}

export async function requireCompose(): Promise<void> {
  await requireVersion("Inspect and Harbor need Docker Compose", "2.21.0", ["compose", "version", "--short"]);
}

/** `command` makes `docker` print the version. */
export async function requireVersion(need: string, least: string, command: string[]): Promise<void> {
  const found = (await run("docker", command).catch(() => "")).match(/\d+\.\d+\.\d+/)?.[0];
  if (found && found.localeCompare(least, "en", { numeric: true }) >= 0) return;
  throw new Error(`${need} ${least} or later, and this machine has ${found ?? "none"}. See docs/benchmarks.md.`);
}
