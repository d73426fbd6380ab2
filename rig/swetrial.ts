import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scriptedEnvironment, writeScriptedExperiment } from "../src/demo/experiment.ts";
import { packagePath } from "../src/formats/installation.ts";
import { JournalEvent } from "../src/formats/journal.ts";
import { readLines } from "../src/formats/jsonl.ts";
import { Result } from "../src/formats/result.ts";
import type { Task } from "../src/formats/task.ts";
import { run, workFolder } from "./shell.ts";

export const MAIN = packagePath("dist/src/cli/main.js");

/** The harness's report on one patch. */
export interface HarnessReport {
  resolved: boolean;
  tests_status?: Record<string, { success: string[]; failure: string[] }>;
}

/** A frozen experiment named `bench` in a new folder, with one arm unless `settings` say otherwise. */
export async function frozenExperiment(tasks: Task[], modelUrl: string, settings: object = {}, main = MAIN) {
  const cwd = workFolder("swetrial");
  const env = scriptedEnvironment(modelUrl);
  const swetrial = (args: string) => run(process.execPath, [main, ...args.split(" ")], { cwd, env });
  await writeScriptedExperiment(cwd, "bench", tasks, { arms: { full: {} }, ...settings });
  await swetrial("register bench");
  await swetrial("freeze bench --without-controls");
  return {
    cwd,
    env,
    swetrial,
    run: (atOnce?: number) => swetrial(`run bench --split formal${atOnce ? ` --concurrency ${atOnce}` : ""}`),
    trials: () => readTrials(join(cwd, "results/bench/formal")),
  };
}

export type Trial = ReturnType<typeof readTrials>[number];

function readTrials(root: string) {
  const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith("/result.json"),
  );
  return files.map((file) => {
    const read = (name: string) => readFileSync(join(root, dirname(file), name), "utf8");
    const result = Result.parse(JSON.parse(read("result.json")));
    return {
      ...result,
      read,
      events: () => readLines(join(root, dirname(file), "journal.jsonl")).map((line) => JournalEvent.parse(line)),
      report: (): HarnessReport => JSON.parse(read("grading/report.json"))[result.task],
    };
  });
}
