// Do the real agents work behind the relay? This installs them from their makers' packages. The model is scripted.
import { Option, program } from "commander";
import { chaos } from "../../rig/chaos.ts";
import { frozenExperiment, type Trial } from "../../rig/swetrial.ts";
import { type ModelServer, startModelServer } from "../../src/demo/model-server.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { costOf } from "../../src/formats/spend.ts";
import type { Task } from "../../src/formats/task.ts";
import { readingSteps } from "../parts/part.ts";
import { realTasks } from "../real-tasks/build.ts";
import { commandsFor, taskAskedAbout } from "../real-tasks/commands.ts";
import { ARMS } from "./arms.ts";
import { asksForSummary, playForAnyAgent } from "./script.ts";

const PRICES = { input: 4, cached_input: 0.4, cache_write: 5, output: 20 };
const MODEL = { name: "scripted", prices: PRICES, max_output_tokens: 4096 };
/** Prints this only in bash, with the Python that the task's .bashrc activates. */
const ENVIRONMENT = {
  command: `[[ -n $BASH_VERSION ]] && python -c 'import sys; print("prefix:", sys.prefix)'`,
  output: "prefix: /opt/miniconda3/envs/testbed",
};
const LONG = { steps: 60, window: 64_000 };

const CHECKS = { solve, long, chaos: throughChaos };
const DEFAULT_ARMS = { solve: Object.keys(ARMS), long: ["codex", "claude"], chaos: ["codex"] };

program
  .addArgument(program.createArgument("<check>").choices(Object.keys(CHECKS)))
  .addOption(new Option("--arms <names...>").choices(Object.keys(ARMS)))
  .option("--tasks <n>", "tasks in each arm", Number)
  .option("--dataset <file>", "SWE-bench Verified as Parquet, where the real tasks are not built yet")
  .parse();
const check = program.args[0] as keyof typeof CHECKS;
const options = program.opts<{ arms?: string[]; tasks?: number; dataset?: string }>();
const arms = Object.fromEntries(
  Object.entries(ARMS).filter(([name]) => (options.arms ?? DEFAULT_ARMS[check]).includes(name)),
);

const problems = await CHECKS[check]();
console.log(problems.length === 0 ? "Every check holds. The model was scripted." : problems.join("\n"));
process.exitCode = problems.length === 0 ? 0 : 1;

/** Every agent solves real tasks, in one frozen experiment. */
async function solve(): Promise<string[]> {
  const all = await realTasks(options.dataset);
  const oneOfEachProject = all.filter((task, index) => all.findIndex(({ repo }) => repo === task.repo) === index);
  const tasks = [...new Set([...oneOfEachProject, ...all])].slice(0, options.tasks ?? oneOfEachProject.length);
  await using model = await startModelServer((request) => {
    const task = taskAskedAbout(request, tasks);
    return playForAnyAgent(request, [ENVIRONMENT.command, ...commandsFor(task, "right")]);
  });
  const { trials, problems } = await runAndCompare(tasks, model);
  for (const trial of trials) {
    const [first] = eventsOf(trial.events(), "action");
    if (!first?.output.includes(ENVIRONMENT.output)) problems.push(`${nameOf(trial)} lacked the task's environment`);
    const files = (patch: string) =>
      patch
        .match(/^\+\+\+ .*/gm)
        ?.sort()
        .join();
    const gold = tasks.find((task) => task.instance_id === trial.task)?.patch ?? "";
    if (files(trial.read("patch.diff")) !== files(gold)) problems.push(`${nameOf(trial)} has litter in its patch`);
  }
  return problems;
}

/** A history that outgrows the window, so that the agent must compact by itself. */
async function long(): Promise<string[]> {
  const task = (await realTasks(options.dataset))[0] as Task;
  const reading = readingSteps(LONG.steps).map((command) => command.replace(/head -c \d+/, "head -c 6000"));
  const summaries = new Map<string, number>();
  await using model = await startModelServer(
    (request) => {
      if (asksForSummary(request)) summaries.set(request.api, (summaries.get(request.api) ?? 0) + 1);
      return playForAnyAgent(request, [
        ...reading,
        ...commandsFor(task, "right").filter((step) => /^git apply/.test(step)),
      ]);
    },
    { window: LONG.window },
  );
  const { trials, problems } = await runAndCompare([task], model);
  console.log("Summaries asked for, by API:", Object.fromEntries(summaries));
  for (const trial of trials) {
    const inputs = eventsOf(trial.events(), "call").map(({ usage }) => usage?.input ?? 0);
    const shrank = inputs.some((input, index) => input < (inputs[index - 1] ?? 0) * 0.8);
    if (!shrank) problems.push(`${nameOf(trial)} never compacted`);
    if (eventsOf(trial.events(), "action").length < LONG.steps) problems.push(`${nameOf(trial)} lost steps`);
  }
  return problems;
}

async function throughChaos(): Promise<string[]> {
  const figures = await chaos({ seed: 1, tasks: options.tasks ?? 12, faults: 16, arms, play: playForAnyAgent });
  console.log(figures);
  return figures.problems;
}

async function runAndCompare(tasks: Task[], model: ModelServer) {
  const experiment = await frozenExperiment(tasks, model.url, { arms, model: MODEL, limits: { cost_per_task: null } });
  console.error(`Running in ${experiment.cwd}`);
  await experiment.run(3);
  await experiment.swetrial("verify bench");
  const trials = experiment.trials();
  console.table(
    trials.map((trial) => ({
      trial: nameOf(trial),
      exit: trial.exit_reason,
      outcome: trial.outcome,
      calls: trial.measures?.steps,
      actions: eventsOf(trial.events(), "action").length,
      journal_kb: Math.round(trial.read("journal.jsonl").length / 1000),
    })),
  );
  const [ours, billed] = [trials.reduce((sum, { cost }) => sum + (cost ?? 0), 0), costOf(model.totals.usage, PRICES)];
  console.log(`Our bill: $${ours.toFixed(6)}. The server's: $${billed.toFixed(6)}.`);
  const failed = trials.filter((trial) => !trial.resolved || trial.exit_reason !== "submitted");
  const problems = failed.map((trial) => `${nameOf(trial)} did not submit a fix`);
  if (trials.length !== tasks.length * Object.keys(arms).length) problems.push("a trial has no result");
  if (Math.abs(ours - billed) > 1e-9) problems.push("the bills differ");
  return { trials, problems };
}

function nameOf({ arm, task }: Trial): string {
  return `${arm} ${task}`;
}
