import pLimit from "p-limit";
import { run } from "../../rig/shell.ts";
import type { Task } from "../../src/formats/task.ts";
import { timed } from "../measure.ts";

const COMMANDS = 'source /root/.bashrc; cd /testbed; for command; do bash -c "$command"; done 2>&1; true';
const EVALUATION = 'cd /testbed; git apply <<<"$1" && bash -c "$2" 2>&1; true';

/**
 * The commands and then the eval script, in containers that are already running. As in any grading, the eval script
 * has a container of its own, where the agent's Python has compiled nothing.
 */
export async function floorSeconds(
  tasks: Task[],
  commandsOf: (task: Task) => string[],
  patches: Map<string, string>,
  atOnce: number,
) {
  const started: string[] = [];
  async function shellIn({ image }: Task) {
    const id = (
      await run("docker", ["run", "--detach", "--pull=never", "--network=none", image, "sleep", "3600"])
    ).trim();
    started.push(id);
    return (script: string, words: string[]) => run("docker", ["exec", id, "bash", "-c", script, "floor", ...words]);
  }
  try {
    const trials: (() => Promise<string>)[] = [];
    for (const task of tasks) {
      const [agent, grader] = [await shellIn(task), await shellIn(task)];
      trials.push(async () => {
        await agent(COMMANDS, commandsOf(task));
        return grader(EVALUATION, [patches.get(task.instance_id) ?? "", task.eval_script]);
      });
    }
    const { seconds, value: outputs } = await timed(() => pLimit(atOnce).map(trials, (trial) => trial()));
    if (!outputs.every((output) => output.includes("End Test Output")))
      throw new Error("An eval script did not finish.");
    return seconds;
  } finally {
    await run("docker", ["rm", "--force", ...started]);
  }
}
