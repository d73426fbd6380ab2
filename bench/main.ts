import { writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { Argument, program } from "commander";
import { ensureHarness } from "../worker/grader/harness.ts";
import { median } from "./measure.ts";
import { crowd } from "./parts/crowd.ts";
import { endToEnd, withLatency } from "./parts/end-to-end.ts";
import type { Inputs, Part } from "./parts/part.ts";
import { sandbox } from "./parts/sandbox.ts";
import { scale } from "./parts/scale.ts";
import { startUp } from "./parts/start-up.ts";
import { length, step } from "./parts/steps.ts";
import { tokens } from "./parts/tokens.ts";
import { PEERS, peerProgram } from "./peers.ts";
import { realTasks } from "./real-tasks/build.ts";
import { outPath, run } from "./shell.ts";

const PARTS = {
  end_to_end: endToEnd,
  with_latency: withLatency,
  step,
  crowd,
  sandbox,
  length,
  start_up: startUp,
  tokens,
  scale,
} satisfies Record<string, Part>;
type Name = keyof typeof PARTS;

program
  .name("npm run bench --")
  .addArgument(new Argument("[parts...]", "default: all").choices(Object.keys(PARTS)))
  .option("--dataset <file>", "SWE-bench Verified as Parquet, to build the real tasks the first time")
  .option("--repeats <n>", "measurements to take the median of", Number, 3)
  .option("--short", "small sizes, only to see that it works", false)
  .parse();
const { dataset, repeats, short } = program.opts<{ dataset?: string; repeats: number; short: boolean }>();
const names = (program.args.length > 0 ? program.args : Object.keys(PARTS)) as Name[];

const built = await realTasks(dataset);
const from = (repo: string, count: number) => built.filter((task) => task.repo === repo).slice(0, count);
const tasks = [...from("sympy/sympy", short ? 1 : 7), ...from("django/django", 1)] as Inputs["tasks"];
await Promise.all([ensureHarness(), peerProgram("python")]);

const parts: Partial<Record<Name, Record<string, number>>> = {};
const samples: Partial<Record<Name, Record<string, number>[]>> = {};
const about = {
  version: 1,
  model: "scripted",
  short,
  tasks: tasks.map((task) => task.instance_id),
  peers: PEERS,
  machine: {
    processor: cpus()[0]?.model,
    cores: cpus().length,
    memory_gb: Math.round(totalmem() / 2 ** 30),
    node: process.version,
    docker: (await run("docker", ["version", "--format", "{{.Server.Version}}"])).trim(),
  },
};

for (const name of names) {
  const taken: Record<string, number>[] = [];
  do {
    console.error(`${name}, measurement ${taken.length + 1}`);
    taken.push(await PARTS[name]({ tasks, short }));
  } while (taken.length < repeats);
  const middle = (key: string) => Math.round(1000 * median(taken.map((figures) => figures[key] ?? Number.NaN))) / 1000;
  samples[name] = taken;
  parts[name] = Object.fromEntries(Object.keys(taken[0] ?? {}).map((key) => [key, middle(key)]));
  console.log(name, parts[name]);
  const headline = {
    end_to_end_ratio: parts.end_to_end?.ratio ?? null,
    step_ratio: parts.step?.ratio ?? null,
    floor_ratio: parts.end_to_end?.floor_ratio ?? null,
  };
  writeFileSync(outPath("latest.json"), `${JSON.stringify({ ...headline, ...about, parts, samples }, null, 2)}\n`);
}
