import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { outPath, run, workFolder, writeJsonl } from "../../rig/shell.ts";
import type { ModelRequest, ScriptedReply } from "../../src/demo/model-server.ts";
import { playCommands } from "../../src/demo/model-server-script.ts";
import { NAMED_AGENTS } from "../../src/formats/agent.ts";
import { HARNESS_VERSION } from "../../src/formats/installation.ts";
import type { Task } from "../../src/formats/task.ts";
import { npmInstall } from "../../worker/agents/outside/install/packages.ts";
import { timed } from "../measure.ts";
import { virtualenv } from "../virtualenv.ts";
import { FOLDER, frameworkEnvironment, type Lap, requireCompose, requireVersion, SERVICE } from "./framework.ts";

export const INSPECT = ["inspect-ai==0.3.299", "inspect-swe==0.2.72"];
export const CODEX_VERSION = NAMED_AGENTS.codex.tested;

/** Inspect with its own `react` agent and `bash` tool. */
export function inspectOwnAgent(tasks: Task[], modelUrl: string, atOnce: number): Promise<Lap> {
  return inspect(tasks, modelUrl, `inspect_task.py@own_agent --max-samples ${atOnce} -M responses_api=false`);
}

/** Codex through Inspect's bridge. It is in the container already, so that Inspect need not copy it there. */
export async function inspectCodex(tasks: Task[], modelUrl: string, atOnce: number): Promise<Lap> {
  const options = `inspect_task.py@codex -T version=${CODEX_VERSION} --max-samples ${atOnce} -M responses_api=true`;
  return inspect(tasks, modelUrl, options, [`${await codexFolder()}:/usr/local/bin:ro`]);
}

/** Inspect's `submit` takes an answer. */
export function playForInspect(request: ModelRequest, commands: string[]): ScriptedReply {
  const reply = playCommands(request, commands);
  const [call] = reply.tool_calls ?? [];
  return call?.name === "submit" ? { tool_calls: [{ ...call, arguments: { answer: "Done." } }] } : reply;
}

async function inspect(tasks: Task[], modelUrl: string, options: string, volumes: string[] = []): Promise<Lap> {
  await requireVersion("Inspect needs Docker Engine", "24.0.6", ["version", "--format", "{{.Server.Version}}"]);
  await requireCompose();
  const bin = await virtualenv("inspect", [...INSPECT, "openai", `swebench==${HARNESS_VERSION}`], 11);
  const cwd = workFolder("inspect");
  // Inspect works in the folder of the task's file.
  cpSync(join(FOLDER, "inspect_task.py"), join(cwd, "inspect_task.py"));
  writeJsonl(join(cwd, "tasks.jsonl"), tasks);
  for (const { instance_id: id, image } of tasks) {
    const service = { ...SERVICE, image, command: "sleep infinity", working_dir: "/testbed", "x-local": true, volumes };
    writeFileSync(join(cwd, `${id}.compose.yaml`), stringify({ services: { default: service } }));
  }
  const command = `eval ${options} --model openai/scripted --sandbox-prebuilt --display none`;
  const env = frameworkEnvironment(modelUrl, cwd);
  const { seconds } = await timed(() => run(join(bin, "inspect"), command.split(" "), { cwd, env }));
  const verdicts = tasks.map(({ instance_id: id }) => {
    const file = join(cwd, `${id}.verdict`);
    if (!existsSync(file)) throw new Error(`Inspect gave no verdict on ${id}: see ${cwd}/logs`);
    return [id, readFileSync(file, "utf8") === "true"] as const;
  });
  return { seconds, verdicts: new Map(verdicts) };
}

/** The same build of Codex that our side installs. */
async function codexFolder(): Promise<string> {
  const folder = outPath(`codex-${CODEX_VERSION}`);
  const bin = join(folder, "node_modules/@openai/codex/vendor/x86_64-unknown-linux-musl/bin");
  if (!existsSync(bin)) {
    mkdirSync(folder, { recursive: true });
    const packages = { "@openai/codex": `${CODEX_VERSION}-linux-x64` };
    await npmInstall(packages, "linux/amd64", folder, new AbortController().signal);
  }
  return bin;
}
