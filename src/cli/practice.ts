import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { scriptedEnvironment, writeTasks } from "../demo/experiment.ts";
import { ensureDemoImage } from "../demo/image.ts";
import { startModelServer } from "../demo/model-server.ts";
import { demoScript } from "../demo/script.ts";
import { demoTasks } from "../demo/tasks.ts";

/** Opens a shell in a new folder, in which every command works on the demo's tasks and its scripted model. */
export default async function (): Promise<void> {
  const tasks = demoTasks(await ensureDemoImage());
  const cwd = await mkdtemp(join(tmpdir(), "swetrial-practice-"));
  await writeTasks(cwd, tasks);
  await using model = await startModelServer(demoScript(tasks));
  console.error(`This shell is in ${cwd}, where tasks.jsonl holds six small bugs:`);
  console.error(`  ${tasks.map((task) => task.instance_id).join("\n  ")}`);
  console.error("The provider openai is a scripted model here, which costs nothing. Leave with: exit");

  // The user's own start-up files might bring a real key and address back.
  const env = { ...scriptedEnvironment(model.url), BASH_ENV: undefined, PS1: "(practice) $ " };
  const shell = spawn("bash", ["--norc"], { cwd, env, stdio: "inherit" });
  // Ctrl-C is meant for the command in the shell, which needs the model until it has stopped.
  process.on("SIGINT", () => {}).on("SIGTERM", () => shell.kill("SIGHUP"));
  const [code] = await once(shell, "exit");
  process.exitCode = code ?? 1;
}
