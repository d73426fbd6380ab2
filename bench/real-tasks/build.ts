import { cpSync, existsSync, readFileSync } from "node:fs";
import { asyncBufferFromFile, parquetReadObjects } from "hyparquet";
import { outPath, run, workFolder, writeJsonl } from "../../rig/shell.ts";
import { NO_OP_PATCH } from "../../src/controller/no-op-patch.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { Task } from "../../src/formats/task.ts";
import { stockHarness } from "../peers.ts";
import { RELEASES, type Release } from "./releases.ts";

/** Verified tasks on images built here, less any that the stock harness does not accept. They are built once. */
export async function realTasks(dataset: string | undefined): Promise<Task[]> {
  const file = outPath("real-tasks.jsonl");
  if (existsSync(file)) {
    const lines = readFileSync(file, "utf8").trimEnd().split("\n");
    const tasks = lines.map((line) => Task.parse(JSON.parse(line)));
    const images = await run("docker", ["images", "--format", "{{.Repository}}:{{.Tag}}"]);
    if (tasks.every((task) => images.split("\n").includes(task.image))) return tasks;
  }
  if (!dataset)
    throw new Error("The real tasks are not built yet. Pass --dataset with SWE-bench Verified's Parquet file.");
  const tasks = await accepted(await rebuild(dataset));
  writeJsonl(file, tasks);
  return tasks;
}

async function rebuild(dataset: string): Promise<Task[]> {
  const rows = await parquetReadObjects({ file: await asyncBufferFromFile(dataset) });
  await run(packagePath("bench/base-image.sh"), []);
  const context = workFolder("image");
  cpSync(packagePath("bench/real-tasks"), context, { recursive: true });
  await run("sh", ["-c", 'cp "$(command -v micromamba)" .'], { cwd: context });

  const tasks: Task[] = [];
  for (const release of RELEASES) {
    const image = await buildImage(release, context);
    const head = await run("docker", ["run", "--rm", "--network=none", image, "git", "rev-parse", "HEAD"]);
    for (const row of rows.filter((row) => release.tasks.includes(row.instance_id))) {
      const list = (column: string) => (typeof row[column] === "string" ? JSON.parse(row[column]) : row[column]);
      const tests = { FAIL_TO_PASS: list("FAIL_TO_PASS"), PASS_TO_PASS: list("PASS_TO_PASS") };
      const eval_script = row.eval_script.replaceAll(row.base_commit, head.trim());
      tasks.push(Task.parse({ ...row, ...tests, image, base_commit: head.trim(), eval_script }));
    }
  }
  return tasks;
}

async function buildImage({ project, release, python, requirements }: Release, context: string): Promise<string> {
  const image = `swetrial-bench-${project}:${release}`;
  console.error(`Building ${image}`);
  const values = { PYTHON: python, PROJECT: project, RELEASE: release, REQUIREMENTS: requirements };
  const options = Object.entries(values).map(([name, value]) => `--build-arg=${name}=${value}`);
  await run("docker", ["build", "--force-rm", "--network=host", "--tag", image, ...options, context]);
  return image;
}

async function accepted(tasks: Task[]): Promise<Task[]> {
  console.error(`Grading the gold patch and a no-op on ${tasks.length} tasks`);
  const grade = (patchOf: (task: Task) => string) =>
    stockHarness(tasks, new Map(tasks.map((task) => [task.instance_id, patchOf(task)])), 4);
  const gold = await grade((task) => task.patch);
  const noOp = await grade(() => NO_OP_PATCH);
  return tasks.filter(({ instance_id: id }) => {
    const sound = gold.reports.get(id)?.resolved === true && noOp.reports.get(id)?.resolved === false;
    if (!sound) console.error(`Left out ${id}: see ${gold.logs} and ${noOp.logs}`);
    return sound;
  });
}
