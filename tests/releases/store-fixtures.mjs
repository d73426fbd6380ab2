// Stores two small experiments with a release, and what that release says of them. The model is scripted.
// Usage: node store-fixtures.mjs BUILT_CHECKOUT_OF_THE_RELEASE OUTPUT_FOLDER
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

const [release, output] = process.argv.slice(2).map((path) => resolve(path));
const load = (file) => import(join(release, "dist/src/demo", file));
const { ensureDemoImage } = await load("image.js");
const { startModelServer } = await load("model-server.js");
const { playCommands, taskOf } = await load("model-server-script.js");
const { demoFixes, demoTasks } = await load("tasks.js");

const tasks = demoTasks(await ensureDemoImage()).slice(0, 4);
const [tuned, right, wrong, long] = tasks.map((task) => task.instance_id);
// Too long for a context of 6,000 tokens, and not for one of 16,000.
tasks[3].problem_statement += " the".repeat(5600);
const context = (strategy) => ({ context: { strategy, limit: 6000, threshold: 3000 } });
const arms = { full: {}, mask: context("mask"), handoff: context("handoff"), structured: context("structured") };
const commands = ["echo kept > /tmp/note; echo a note > NOTES", "seq 1000 1600", "seq 2000 2600", "seq 3000 3300"];

let hold = () => false;
const server = await startModelServer((request) => {
  const { instance_id } = tasks.find((task) => taskOf(request).includes(task.problem_statement));
  const fix = demoFixes()[instance_id][instance_id === wrong ? "wrong" : "right"];
  const reply = playCommands(request, [...commands, "cat NOTES /tmp/note", fix]);
  return hold(reply) ? new Promise(() => {}) : reply;
});

function project(settings) {
  const cwd = mkdtempSync(join(tmpdir(), "fixture-"));
  const env = { ...process.env, OPENAI_API_KEY: "scripted", OPENAI_BASE_URL: server.url, USER: "fixture" };
  const options = { cwd, env: { ...env, GIT_CONFIG_GLOBAL: "/dev/null" } };
  const write = (file, value) => writeFileSync(join(cwd, file), JSON.stringify(value, null, 2));
  const edit = (changes) =>
    write("experiments/x.yaml", {
      dataset: { source: "tasks.json" },
      model: { name: "scripted", prices: { input: 4, cached_input: 0.4, output: 20 } },
      grading: { network: false },
      arms,
      ...settings,
      ...changes,
    });
  mkdirSync(join(cwd, "experiments"));
  write("tasks.json", tasks);
  edit({});
  const start = (...args) => promisify(execFile)("node", [join(release, "dist/src/cli/main.js"), ...args], options);
  const run = async (...args) => (await start(...args)).stdout;
  const pack = (name) => execFileSync("tar", ["-czf", join(output, `${name}.tar.gz`), ...readdirSync(cwd)], { cwd });
  return { cwd, write, edit, start, run, pack };
}

const finished = project({
  sample: { formal: [right, wrong, long], tuning: [tuned] },
  comparisons: [{ arm: "structured", baseline: "full", margin: 0.1 }],
});
await finished.run("register", "x");
await finished.run("controls", "x");
await finished.run("run", "x", "--split", "tuning");
await finished.run("freeze", "x");
await finished.run("run", "x", "--split", "formal");
finished.edit({ arms: { ...arms, structured: { ...arms.structured, on_overflow: { limit: 16000 } } } });
await finished.run("amend", "x", "--reason", "One task overflowed");
await finished.run("run", "x", "--split", "formal");
finished.write(
  "predictions.json",
  tasks.map(({ instance_id, patch }) => ({ instance_id, model_patch: instance_id === wrong ? "" : patch })),
);
await finished.run("import", "x", "predictions.json", "--arm", "other");
const report = (split) => finished.run("report", "x", "--split", split, "--format", "json");
finished.write("as-released.json", {
  formal: JSON.parse(await report("formal")),
  tuning: JSON.parse(await report("tuning")),
  predictions: await finished.run("export", "x", "--format", "preds", "--arm", "handoff"),
});
finished.pack("finished");

const paused = project({ sample: { formal: [right] } });
await paused.run("register", "x");
await paused.run("freeze", "x", "--without-controls");
let held = 0;
hold = (reply) => {
  if (reply.text !== "scripted_step_5") return false;
  if (++held === 4) setTimeout(() => running.child.kill("SIGINT"), 2000);
  return true;
};
const running = paused.start("run", "x", "--split", "formal");
await running.catch((error) => console.error(error.stderr));
paused.pack("paused");
console.error(readFileSync(join(finished.cwd, "preregistration/x/plan.md"), "utf8"));
await server.close();
