import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { run, workFolder, writeJsonl } from "../rig/shell.ts";
import type { HarnessReport } from "../rig/swetrial.ts";
import { scriptedEnvironment } from "../src/demo/experiment.ts";
import { HARNESS_VERSION } from "../src/formats/installation.ts";
import type { Task } from "../src/formats/task.ts";
import { virtualenv } from "./virtualenv.ts";

export const PEERS = ["mini-swe-agent==2.4.6", `swebench==${HARNESS_VERSION}`];

/** The Python of mini-swe-agent and the stock harness. */
export async function peerPython(): Promise<string> {
  return join(await virtualenv("peers", PEERS), "python");
}

/** The harness's own command. Its summary lists the engine's containers, and would fail if one went meanwhile. */
const HARNESS = `import functools, runpy
from docker.models.containers import ContainerCollection as containers
containers.list = functools.partialmethod(containers.list, ignore_removed=True)
runpy.run_module("swebench.harness.run_evaluation", run_name="__main__")`;

/** Grades patches, given by task id, with the harness's own command. Where it gives no report, there is no entry. */
export async function stockHarness(tasks: Task[], patches: Map<string, string>, atOnce: number) {
  const cwd = workFolder("harness");
  const runId = basename(cwd);
  writeJsonl(join(cwd, "tasks.jsonl"), tasks);
  writeJsonl(
    join(cwd, "predictions.jsonl"),
    [...patches].map(([instance_id, model_patch]) => ({ instance_id, model_patch, model_name_or_path: "scripted" })),
  );
  const options = `--dataset_name tasks.jsonl --predictions_path predictions.jsonl --max_workers ${atOnce} --run_id ${runId}`;
  await run(await peerPython(), ["-c", HARNESS, ...options.split(" ")], { cwd });

  const logs = join(cwd, "logs/run_evaluation", runId, "scripted");
  const reports = new Map<string, HarnessReport>();
  for (const id of patches.keys()) {
    const file = join(logs, id, "report.json");
    if (existsSync(file)) reports.set(id, JSON.parse(readFileSync(file, "utf8"))[id]);
  }
  return { reports, logs };
}

/** The last step of a script for mini-swe-agent, which has no tool for submitting. */
export const PEER_SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff";

/** Runs mini-swe-agent's SWE-bench command with its stock configuration, and gives the patches by task id. */
export async function miniSweAgent(tasks: Task[], modelUrl: string, atOnce: number): Promise<Map<string, string>> {
  const cwd = workFolder("mini");
  mkdirSync(join(cwd, "tasks"));
  const rows = tasks.map(({ instance_id, problem_statement, image }) => ({
    instance_id,
    problem_statement,
    image_name: image,
  }));
  writeJsonl(join(cwd, "tasks/test.jsonl"), rows);
  const env = {
    ...scriptedEnvironment(modelUrl),
    // These keep it off the network and out of the user's own settings.
    HF_HUB_OFFLINE: "1",
    HF_HOME: join(cwd, "hub"),
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    MSWEA_GLOBAL_CONFIG_DIR: cwd,
    MSWEA_COST_TRACKING: "ignore_errors",
  };
  const options = `--subset tasks --split test --model openai/scripted --output out --workers ${atOnce}`;
  await run(await peerPython(), ["-m", "minisweagent.run.benchmarks.swebench", ...options.split(" ")], {
    cwd,
    env,
  });
  const read = (file: string) => JSON.parse(readFileSync(join(cwd, "out", file), "utf8"));
  return new Map(
    tasks.map(({ instance_id: id }) => {
      const { exit_status, submission } = read(`${id}/${id}.traj.json`).info;
      if (exit_status !== "Submitted") throw new Error(`mini-swe-agent ended ${id} with ${exit_status}: see ${cwd}`);
      return [id, submission];
    }),
  );
}

/** mini-swe-agent gives a container 60 s to stop. One that stays far longer is someone else's. */
const STOP_PATIENCE_MS = 120_000;

/** mini-swe-agent leaves its containers to stop in the background, which must not slow the next measurement. */
export async function peerContainersGone(): Promise<void> {
  const deadline = Date.now() + STOP_PATIENCE_MS;
  const left = () => run("docker", ["ps", "--all", "--quiet", "--filter", "name=minisweagent-"]);
  while (Date.now() < deadline && (await left())) await sleep(500);
}
