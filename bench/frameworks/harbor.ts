import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { run, workFolder, writeJsonl } from "../../rig/shell.ts";
import type { ModelRequest, ScriptedReply } from "../../src/demo/model-server.ts";
import type { Task } from "../../src/formats/task.ts";
import { timed } from "../measure.ts";
import { peerPython } from "../peers.ts";
import { virtualenv } from "../virtualenv.ts";
import { FOLDER, frameworkEnvironment, type Lap, requireCompose, SERVICE } from "./framework.ts";

export const HARBOR = ["harbor==0.26.0"];

/** Harbor's reward says only that the tests ran. Their output is read after the clock has stopped, in its favour. */
const TEST = `#!/bin/bash
bash /tests/eval.sh >/logs/verifier/output.txt 2>&1
grep -q 'End Test Output' /logs/verifier/output.txt && echo 1 >/logs/verifier/reward.txt`;

/** What Terminus asks a model to wait for a quick command. It types the next whether or not the last has ended. */
const WAIT_SECONDS = 0.1;
const ALL_DONE = { command: "echo all-$((1 + 1))-done", output: "all-2-done" };

/** Harbor with its own agent, Terminus 2, which records no video of its terminal. */
export async function harborTerminus(tasks: Task[], modelUrl: string, atOnce: number): Promise<Lap> {
  const prepared = [];
  for (const task of tasks) prepared.push({ ...task, image: await withTmux(task.image) });
  const settings = `--ak api_base=${modelUrl} --ak record_terminal_session=false --ak enable_summarize=false`;
  return harbor(prepared, modelUrl, `--agent terminus-2 ${settings} --n-concurrent ${atOnce}`);
}

export function harborBareLoop(tasks: Task[], modelUrl: string, atOnce: number): Promise<Lap> {
  return harbor(tasks, modelUrl, `--agent harbor_loop:BareLoop --n-concurrent ${atOnce}`);
}

/** Terminus has no tools: a reply is JSON. The script ends only once the terminal shows that its commands have. */
export function playForTerminus({ messages }: ModelRequest, commands: string[]): ScriptedReply {
  const step = messages.filter(({ role }) => role === "assistant").length;
  const command = commands[step];
  const typed = step === commands.length - 1 ? `${command}; ${ALL_DONE.command}` : command;
  const task_complete = messages.some(({ role, text }) => role === "user" && text.includes(ALL_DONE.output));
  const keys = task_complete ? [] : [{ keystrokes: typed === undefined ? "" : `${typed}\n`, duration: WAIT_SECONDS }];
  return { text: JSON.stringify({ analysis: "", plan: "", commands: keys, task_complete }) };
}

async function harbor(tasks: Task[], modelUrl: string, options: string): Promise<Lap> {
  await requireCompose();
  const bin = await virtualenv("harbor", HARBOR, 12);
  const cwd = workFolder("harbor");
  for (const task of tasks) writeTaskFolder(join(cwd, "tasks", task.instance_id), task);
  const command = `run --path tasks ${options} --model openai/scripted --job-name job --no-delete --quiet --yes`;
  const env = frameworkEnvironment(modelUrl, cwd);
  const { seconds } = await timed(() => run(join(bin, "harbor"), command.split(" "), { cwd, env }));

  const job = join(cwd, "jobs/job");
  const trialOf = ({ instance_id: id }: Task) => readdirSync(job).find((name) => name.startsWith(`${id}__`));
  const outputs = tasks.map((task) => join(job, `${trialOf(task)}`, "verifier/output.txt"));
  writeJsonl(join(cwd, "tasks.jsonl"), tasks);
  const printed = await run(await peerPython(), [join(FOLDER, "verdicts.py"), "tasks.jsonl", ...outputs], { cwd });
  const resolved: boolean[] = JSON.parse(printed);
  return { seconds, verdicts: new Map(tasks.map((task, index) => [task.instance_id, resolved[index] === true])) };
}

function writeTaskFolder(folder: string, task: Task): void {
  const files = {
    "task.toml": `[environment]\ndocker_image = "${task.image}"\nworkdir = "/testbed"\n`,
    "instruction.md": task.problem_statement,
    "environment/docker-compose.yaml": stringify({ services: { main: SERVICE } }),
    "tests/test.sh": TEST,
    "tests/eval.sh": task.eval_script,
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

/** Terminus would install tmux in every trial, and git's pager would wait for a key. */
async function withTmux(image: string): Promise<string> {
  const tagged = `${image}-tmux`;
  if (await run("docker", ["images", "--quiet", tagged])) return tagged;
  const context = workFolder("image");
  const install = "apt-get update -qq && apt-get install -qq --no-install-recommends tmux";
  writeFileSync(join(context, "Dockerfile"), `FROM ${image}\nRUN ${install}\nENV GIT_PAGER=cat\n`);
  await run("docker", ["build", "--force-rm", "--network=host", "--tag", tagged, context]);
  return tagged;
}
