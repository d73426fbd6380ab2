import { existsSync } from "node:fs";
import { outPath, run } from "../../rig/shell.ts";
import { frozenExperiment, type Trial } from "../../rig/swetrial.ts";
import { freePort } from "../../src/controller/private-redis.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoTasks } from "../../src/demo/tasks.ts";
import { packagePath } from "../../src/formats/installation.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { ApiName } from "../../src/formats/model.ts";
import { startServer } from "./server.ts";

// Runs a tiny real model on llama.cpp, on each API that is named on the command line, or else on all three.

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const CONVERTER_NEEDS = ["gguf==0.19.0", "huggingface_hub==2.9.0", "ml_dtypes==0.7.0", "safetensors==0.8.0"];
const WINDOW = 2048;

const SETTINGS = {
  model: { name: MODEL, temperature: 0, max_output_tokens: 256 },
  limits: { steps: 5, format_errors: 4 },
};
const ORDINARY_ARMS = {
  handoff: { context: { strategy: "handoff", threshold: 950 } },
  structured: { context: { strategy: "structured", threshold: 1000 } },
};
const PATIENT = { model: { max_output_tokens: 96 }, limits: { steps: 6, format_errors: 6 } };
/** These run on a task that all but fills the window. The limit is set too high on purpose. */
const OVERFLOWING_ARMS = { none: PATIENT, handoff: { ...PATIENT, context: { strategy: "handoff", limit: 16_000 } } };
const PADDING_LINES = 104;

async function install() {
  const [llama, python, weights] = [outPath("llama"), outPath("llama-python"), outPath("llama.gguf")];
  const program = `${llama}/bin/llama-server`;
  if (!existsSync(program)) {
    await run("micromamba", ["create", "-qy", "-p", llama, "-c", "conda-forge", "llama.cpp=9222=cpu*"]);
  }
  if (!existsSync(weights)) {
    await run("python3", ["-m", "venv", python]);
    await run(`${python}/bin/pip`, ["install", "--quiet", ...CONVERTER_NEEDS]);
    await run(`${python}/bin/python`, [packagePath("bench/llama/convert.py"), MODEL, weights]);
  }
  return { program, weights };
}

async function serve({ program, weights }: Awaited<ReturnType<typeof install>>) {
  const template = packagePath("bench/llama/template.jinja");
  const settings = {
    model: weights,
    "ctx-size": WINDOW,
    parallel: 1,
    threads: 1,
    "chat-template-file": template,
  };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  return startServer(program, args, await freePort());
}

function describe(trial: Trial) {
  const events = trial.events();
  const { steps, compactions, fallbacks, overflows, trims } = trial.measures ?? {};
  const window = eventsOf(events, "start")[0]?.window;
  const malformed = eventsOf(events, "call").filter(
    ({ purpose, reply }) => purpose === "agent" && (reply.cut_off || reply.tool_calls.length === 0),
  ).length;
  return {
    arm: trial.arm,
    exit: trial.exit_reason,
    window,
    steps,
    commands: eventsOf(events, "action").length,
    cached: trial.measures?.usage.agent.cached_input,
    failed: eventsOf(events, "call_failed").filter(({ overflow }) => !overflow).length,
    malformed,
    compactions,
    fallbacks,
    overflows,
    trims,
  };
}

/** Our estimate of each input against the server's count, in the arms that keep a budget. */
function estimateErrors(trials: Trial[]) {
  const budgeted = trials.filter(({ arm }) => arm === "handoff" || arm === "structured");
  const calls = budgeted.flatMap((trial) => eventsOf(trial.events(), "call"));
  return Object.fromEntries(
    ["agent", "compaction"].map((purpose) => {
      const chosen = calls.filter((call) => call.purpose === purpose);
      const errors = chosen.map(({ estimate, usage }) => estimate - (usage?.input ?? Number.NaN)).sort((a, b) => a - b);
      return [
        purpose,
        { calls: errors.length, least: errors[0], median: errors[errors.length >> 1], most: errors.at(-1) },
      ];
    }),
  );
}

await using server = await serve(await install());
const tasks = demoTasks(await ensureDemoImage());
const padding = Array.from({ length: PADDING_LINES }, (_, line) => `It also failed in nightly build ${1000 + line}.\n`);
const long = tasks
  .slice(0, 1)
  .map((task) => ({ ...task, problem_statement: padding.join("") + task.problem_statement }));

async function experimentOn(api: ApiName, chosen: typeof tasks, arms: object) {
  const experiment = await frozenExperiment(chosen, server.url, {
    ...SETTINGS,
    model: { ...SETTINGS.model, api },
    arms,
  });
  console.error(`Running ${Object.keys(arms).join(", ")} on ${api} in ${experiment.cwd}`);
  return experiment;
}

async function tryApi(api: ApiName): Promise<string[]> {
  const trials: Trial[] = [];
  for (const experiment of [
    await experimentOn(api, tasks.slice(0, 1), ORDINARY_ARMS),
    await experimentOn(api, long, OVERFLOWING_ARMS),
  ]) {
    await experiment.run(1);
    trials.push(...experiment.trials());
  }
  const cutOff = await experimentOn(api, tasks.slice(0, 1), { cut: { model: { max_output_tokens: 4 } } });
  const paused = await cutOff.run(1).then(
    () => false,
    (error) => /Paused.*cut off at the output cap/.test(error.message),
  );
  const rows = trials.map(describe);
  console.log(`On ${api}. An arm whose every reply is cut off ${paused ? "paused" : "did not pause"}.`);
  console.table(rows);
  console.log("Our estimate of an input less the server's count, in tokens:");
  console.table(estimateErrors(trials));
  const unseen = (["window", "commands", "cached", "compactions", "overflows"] as const).filter(
    (key) => !rows.some((row) => row[key]),
  );
  return [...unseen, ...(paused ? [] : ["a pause"])].map((what) => `${what} on ${api}`);
}

const unseen: string[] = [];
for (const api of process.argv.length > 2 ? process.argv.slice(2) : ApiName.options)
  unseen.push(...(await tryApi(ApiName.parse(api))));
if (unseen.length > 0) throw new Error(`No trial showed: ${unseen.join(", ")}.`);
