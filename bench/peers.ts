import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { HARNESS_VERSION } from "../src/protocol/installation.ts";
import type { Task } from "../src/protocol/task.ts";
import { outPath, run, workFolder, writeJsonl } from "./shell.ts";

export const PEERS = ["mini-swe-agent==2.4.6", `swebench==${HARNESS_VERSION}`];

/** The harness's report on one patch. */
export interface HarnessReport {
  resolved: boolean;
  tests_status?: Record<string, { success: string[]; failure: string[] }>;
}

/** A program of the peers' virtualenv, which shares nothing with ours. */
export async function peerProgram(name: string): Promise<string> {
  const folder = outPath("peers");
  const stamp = join(folder, PEERS.join());
  if (!existsSync(stamp)) {
    console.error(`Installing ${PEERS.join(" and ")}`);
    await run("python3", ["-m", "venv", folder]);
    await run(join(folder, "bin/pip"), ["install", "--quiet", ...PEERS]);
    writeFileSync(stamp, "");
  }
  return join(folder, "bin", name);
}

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
  await run(await peerProgram("python"), ["-m", "swebench.harness.run_evaluation", ...options.split(" ")], { cwd });

  const logs = join(cwd, "logs/run_evaluation", runId, "scripted");
  const reports = new Map<string, HarnessReport>();
  for (const id of patches.keys()) {
    const file = join(logs, id, "report.json");
    if (existsSync(file)) reports.set(id, JSON.parse(readFileSync(file, "utf8"))[id]);
  }
  return { reports, logs };
}
