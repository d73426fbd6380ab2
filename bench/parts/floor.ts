import pLimit from "p-limit";
import type { Task } from "../../src/protocol/task.ts";
import { timed } from "../measure.ts";
import { run } from "../shell.ts";

/** The commands and then the eval script, in one shell a task, in containers that are already running. */
export async function floorSeconds(tasks: Task[], commandsOf: (task: Task) => string[], atOnce: number) {
  const containers = new Map<string, Task>();
  try {
    for (const task of tasks) {
      const id = await run("docker", ["run", "--detach", "--network=none", task.image, "sleep", "3600"]);
      containers.set(id.trim(), task);
    }
    const script = 'source /root/.bashrc; cd /testbed; for command; do bash -c "$command"; done 2>&1; true';
    const { seconds, value: outputs } = await timed(() =>
      pLimit(atOnce).map(containers, ([id, task]) =>
        run("docker", ["exec", id, "bash", "-c", script, "floor", ...commandsOf(task), task.eval_script]),
      ),
    );
    if (!outputs.every((output) => output.includes("End Test Output")))
      throw new Error("An eval script did not finish.");
    return seconds;
  } finally {
    await run("docker", ["rm", "--force", ...containers.keys()]);
  }
}
