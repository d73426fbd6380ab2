import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { startModelServer } from "../../src/demo/model-server.ts";
import { playCommands, taskOf } from "../../src/demo/model-server-script.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { readLines } from "../../src/formats/jsonl.ts";
import { costOf } from "../../src/formats/spend.ts";
import { connectDocker, enginePlatform } from "../../worker/docker/docker.ts";
import { userFolder } from "./cli.ts";

export const PRICES = { input: 4, cached_input: 0.4, cache_write: 5, output: 20 };
export const RUN = ["run", "x", "--split", "tuning"];

/**
 * A registered experiment `x` on the demo's tasks, all in the tuning split, with a scripted model that runs
 * `commands` and then fixes the task. `meddle(request, reply)` may give another answer. Use it with `await using`.
 */
export async function experiment({
  tasks = 1,
  commands = ["ls"],
  meddle,
  key = "test-key",
  files = {},
  window,
  ...settings
} = {}) {
  const rows = demoTasks(await ensureDemoImage());
  const fixes = demoFixes();
  const server = await startModelServer(
    async (request) => {
      const { instance_id } = rows.find((row) => taskOf(request).includes(row.problem_statement.trim()));
      const reply = playCommands(request, [...commands, fixes[instance_id].right]);
      return (await meddle?.(request, reply)) ?? reply;
    },
    { key, window },
  );
  const file = {
    dataset: { source: "tasks.json" },
    sample: { seed: 1, formal: [rows.at(-1).instance_id], tuning: rows.slice(0, tasks).map((row) => row.instance_id) },
    platform: await enginePlatform(connectDocker()),
    model: { name: "scripted", prices: PRICES, max_output_tokens: 2048 },
    grading: { network: false },
    arms: { full: { context: { strategy: "none" } } },
    ...settings,
  };
  const folder = userFolder(
    { "tasks.json": rows, "experiments/x.yaml": file, ...files },
    { OPENAI_API_KEY: key, OPENAI_BASE_URL: server.url },
  );
  await folder.ok("register", "x");
  const started = [];
  const start = folder.start;
  const filesNamed = (name) =>
    readdirSync(folder.path, { recursive: true })
      .filter((path) => path.startsWith("results") && path.endsWith(name))
      .sort()
      .map((path) => join(folder.path, path));
  return Object.assign(folder, {
    server,
    rows,
    filesNamed,
    start: (...args) => started[started.push(start(...args)) - 1],
    edit: (changes) => folder.write("experiments/x.yaml", { ...file, ...changes }),
    results: () => filesNamed("result.json").map((path) => JSON.parse(readFileSync(path, "utf8"))),
    journals: () => filesNamed("journal.jsonl").map(readLines),
    events: (type) =>
      folder
        .journals()
        .flat()
        .filter((event) => event.type === type),
    /** What the model's server has billed, by its own count. */
    billed: () => costOf(server.totals.usage, PRICES),
    async [Symbol.asyncDispose]() {
      for (const { child } of started) child.kill("SIGKILL");
      await Promise.all(started.map(({ ended }) => ended));
      await server.close();
      folder[Symbol.dispose]();
    },
  });
}

/** A `meddle` that never answers the first request for `step` of each trial, and notes the trials that it holds. */
export function holdAt(step) {
  const held = new Set();
  const meddle = (request, reply) => {
    if (reply.text !== `scripted_step_${step}` || held.has(request.prompt_cache_key)) return reply;
    held.add(request.prompt_cache_key);
    return new Promise(() => {});
  };
  return { held, meddle };
}

/** The containers of these trials. A trial's key is also its `prompt_cache_key`. */
export async function containersOf(trials) {
  const all = await connectDocker().listContainers({ all: true, filters: { label: ["swetrial.trial"] } });
  return all.filter(({ Labels }) => [...trials].includes(Labels["swetrial.trial"]));
}

/** A worker's id holds its process id. */
export function pidOf(claim) {
  return Number(claim.worker.split("-").at(-2));
}
