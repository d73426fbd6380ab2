// This folder has all that it takes to run an experiment offline: six small bugs in a shell library (bugs.ts, testbed/),
// their image, and a scripted model behind real HTTP (model-server.ts). The demo, the tutorial and the tests use it.
import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { packagePath } from "../formats/installation.ts";
import type { Task } from "../formats/task.ts";

/** Writes an experiment on `tasks`, all in one split, for the scripted model. `settings` are keys of its file. */
export async function writeScriptedExperiment(
  folder: string,
  name: string,
  tasks: readonly Task[],
  settings: object,
): Promise<void> {
  const experiment = {
    dataset: { source: "tasks.jsonl" },
    sample: { seed: 1, formal: tasks.length },
    model: { name: "scripted", prices: { input: 4, cached_input: 0.4, output: 20 } },
    platform: process.arch === "arm64" ? "linux/arm64" : "linux/amd64",
    grading: { network: false },
    ...settings,
  };
  await mkdir(join(folder, "experiments"), { recursive: true });
  await writeTasks(folder, tasks);
  await writeFile(join(folder, "experiments", `${name}.yaml`), stringify(experiment));
}

export function writeTasks(folder: string, tasks: readonly Task[]): Promise<void> {
  return writeFile(join(folder, "tasks.jsonl"), tasks.map((task) => `${JSON.stringify(task)}\n`).join(""));
}

/** An arm for tiny-agent.ts, whose files `writeTinyAgent` puts in the project's folder. */
export const TINY_ARM = {
  agent: { command: "$SWETRIAL_NODE $SWETRIAL_AGENT_DIR/agent.mjs", files: "tiny-agent" },
  model: { api: "chat" },
};

export function writeTinyAgent(folder: string): Promise<void> {
  return cp(packagePath("dist/src/demo/tiny-agent.js"), join(folder, TINY_ARM.agent.files, "agent.mjs"));
}

/** Takes the place of the user's own key, model and fleet, none of which a scripted run may reach. */
export function scriptedEnvironment(modelUrl: string): NodeJS.ProcessEnv {
  return { ...process.env, OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: "scripted-key", SWETRIAL_REDIS_URL: undefined };
}
