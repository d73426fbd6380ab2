// `npm run bench`: runs the parts in bench/parts, and writes their figures to bench/out/latest.json.

import { writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { Argument, program } from "commander";
import { outPath, run } from "../rig/shell.ts";
import { messageOf } from "../src/formats/errors.ts";
import { ensureHarness } from "../worker/grader/harness.ts";
import { HARBOR } from "./frameworks/harbor.ts";
import { INSPECT } from "./frameworks/inspect.ts";
import { median, timed } from "./measure.ts";
import { concurrency } from "./parts/concurrency.ts";
import { crowd } from "./parts/crowd.ts";
import { endToEnd, withLatency } from "./parts/end-to-end.ts";
import { harbor, inspect, outsideAgent } from "./parts/frameworks.ts";
import { journals, worstAgent } from "./parts/journals.ts";
import { loaded } from "./parts/loaded.ts";
import type { Inputs, Part } from "./parts/part.ts";
import { relay } from "./parts/relay.ts";
import { release } from "./parts/release.ts";
import { sandbox } from "./parts/sandbox.ts";
import { scale } from "./parts/scale.ts";
import { startUp } from "./parts/start-up.ts";
import { stepKinds } from "./parts/step-kinds.ts";
import { length, step } from "./parts/steps.ts";
import { streaming } from "./parts/streaming.ts";
import { tokens } from "./parts/tokens.ts";
import { viewer } from "./parts/viewer.ts";
import { PEERS, peerPython } from "./peers.ts";
import { realTasks } from "./real-tasks/build.ts";

const BY_DEFAULT = {
  end_to_end: endToEnd,
  inspect,
  harbor,
  outside_agent: outsideAgent,
  concurrency,
  step,
  step_kinds: stepKinds,
  loaded,
  relay,
  streaming,
  start_up: startUp,
};
const ON_REQUEST = {
  release,
  viewer,
  with_latency: withLatency,
  crowd,
  sandbox,
  length,
  tokens,
  scale,
  journals,
  worst_agent: worstAgent,
};
const PARTS = { ...BY_DEFAULT, ...ON_REQUEST } satisfies Record<string, Part>;
type Name = keyof typeof PARTS;
type Figures = Record<string, number>;

program
  .name("npm run bench --")
  .addArgument(new Argument("[parts...]").choices(Object.keys(PARTS)).default(Object.keys(BY_DEFAULT)))
  .option("--dataset <file>", "SWE-bench Verified as Parquet, to build the real tasks the first time")
  .option("--repeats <n>", "measurements to take the median of", Number, 1)
  .option("--short", "small sizes, only to see that it works", false)
  .parse();
const { dataset, repeats, short } = program.opts<{ dataset?: string; repeats: number; short: boolean }>();
const names: Name[] = program.processedArgs[0];

const built = await realTasks(dataset);
const from = (repo: string, count: number) => built.filter((task) => task.repo === repo).slice(0, count);
const tasks = [...from("sympy/sympy", short ? 1 : 7), ...from("django/django", 1)] as Inputs["tasks"];
await Promise.all([ensureHarness(), peerPython()]);

const parts: Partial<Record<Name, Figures>> = {};
const samples: Partial<Record<Name, Figures[]>> = {};
const failures: Partial<Record<Name, string>> = {};
const about = {
  version: 1,
  model: "scripted",
  short,
  tasks: tasks.map((task) => task.instance_id),
  peers: [...PEERS, ...INSPECT, ...HARBOR],
  machine: {
    processor: cpus()[0]?.model,
    cores: cpus().length,
    memory_gb: Math.round(totalmem() / 2 ** 30),
    node: process.version,
    docker: (await run("docker", ["version", "--format", "{{.Server.Version}}"])).trim(),
  },
};

// Each round takes every part once, so that a slow spell of the machine does not fall on all repeats of one.
for (let round = 1; round <= repeats; round++) {
  for (const name of names.filter((name) => !failures[name])) {
    console.error(`${name}, measurement ${round}`);
    try {
      const { seconds, value } = await timed(() => PARTS[name]({ tasks, short }));
      samples[name] = [...(samples[name] ?? []), value];
      parts[name] = mediansOf(samples[name]);
      console.log(`${name}, after ${Math.round(seconds)} s:`, parts[name]);
    } catch (error) {
      failures[name] = messageOf(error);
      console.error(`${name} failed. ${failures[name]}`);
      process.exitCode = 1;
    }
    const latest = { ...headline(), ...about, parts, samples, failures };
    writeFileSync(outPath("latest.json"), `${JSON.stringify(latest, null, 2)}\n`);
  }
}
console.log(headline());
for (const [name, cause] of Object.entries(failures)) console.error(`${name} failed. ${cause.split("\n")[0]}`);

function mediansOf(taken: Figures[]): Figures {
  const middle = (key: string) => Math.round(1000 * median(taken.map((figures) => figures[key] ?? Number.NaN))) / 1000;
  return Object.fromEntries(Object.keys(taken[0] ?? {}).map((key) => [key, middle(key)]));
}

/** Null where the part was not asked for, or failed. */
function headline() {
  return {
    inspect_ratio: parts.inspect?.ratio ?? null,
    harbor_ratio: parts.harbor?.ratio ?? null,
    end_to_end_ratio: parts.end_to_end?.ratio ?? null,
    floor_ratio: parts.end_to_end?.floor_ratio ?? null,
    outside_agent_ratio: parts.outside_agent?.ratio ?? null,
    default_concurrency_ratio: parts.concurrency?.default_concurrency_ratio ?? null,
    step_ratio: parts.step?.ratio ?? null,
  };
}
