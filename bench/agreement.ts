// Do our verdicts and per-test statuses equal those of the harness's own command, on real tasks?
import { isDeepStrictEqual, parseArgs } from "node:util";
import { frozenExperiment } from "../rig/swetrial.ts";
import { startModelServer } from "../src/demo/model-server.ts";
import { playCommands } from "../src/demo/model-server-script.ts";
import { stockHarness } from "./peers.ts";
import { realTasks } from "./real-tasks/build.ts";
import { commandsFor, type Fix, taskAskedAbout } from "./real-tasks/commands.ts";

const ARMS = ["right", "wrong"];

const { values } = parseArgs({ options: { dataset: { type: "string" } } });
const tasks = await realTasks(values.dataset);

function fixOf(arm: string, id: string): Fix {
  if (arm === "right") return "right";
  return tasks.findIndex((task) => task.instance_id === id) % 2 ? "idle" : "harmful";
}

await using model = await startModelServer((request) => {
  const task = taskAskedAbout(request, tasks);
  return playCommands(request, commandsFor(task, fixOf(request.model, task.instance_id)));
});
const arms = Object.fromEntries(ARMS.map((arm) => [arm, { model: { name: arm } }]));
const experiment = await frozenExperiment(tasks, model.url, { arms });
console.error(`Running ${tasks.length * ARMS.length} trials with a scripted model in ${experiment.cwd}`);
await experiment.run(4);

const rows = [];
for (const arm of ARMS) {
  console.error(`Grading the ${arm} patches with the stock harness`);
  const trials = experiment.trials().filter((trial) => trial.arm === arm);
  const { reports } = await stockHarness(
    tasks,
    new Map(trials.map((trial) => [trial.task, trial.read("patch.diff")])),
    4,
  );
  for (const trial of trials) {
    const stock = reports.get(trial.task);
    const statuses = Object.values(stock?.tests_status ?? {});
    rows.push({
      task: trial.task,
      fix: fixOf(arm, trial.task),
      ours: trial.resolved,
      stock: stock?.resolved,
      passed: statuses.flatMap((status) => status.success).length,
      failed: statuses.flatMap((status) => status.failure).length,
      equal: trial.resolved === stock?.resolved && isDeepStrictEqual(trial.report(), stock),
    });
  }
}
console.table(rows);
const equal = rows.filter((row) => row.equal);
const tests = equal.reduce((sum, row) => sum + row.passed + row.failed, 0);
const resolved = equal.filter((row) => row.ours).length;
console.log(
  `${equal.length} of ${tasks.length * ARMS.length} reports are equal: ${resolved} resolved, ${tests} test statuses.`,
);
if (equal.length < tasks.length * ARMS.length || resolved === 0 || resolved === equal.length) process.exitCode = 1;
