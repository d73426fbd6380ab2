import { type Place, run } from "../../rig/shell.ts";
import { frozenExperiment, MAIN } from "../../rig/swetrial.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoTasks } from "../../src/demo/tasks.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { latest } from "../../src/formats/ledger-entry.ts";
import type { Task } from "../../src/formats/task.ts";
import { readLedger } from "../../src/ledger/ledger.ts";
import { recordPins, recordStart } from "../../src/ledger/run-entries.ts";
import { anchorResults } from "../../src/results/anchors.ts";
import { eachEvent, trialPath } from "../../src/results/folders.ts";
import { plannedTrials } from "../../src/results/planned-trials.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { timed, watched } from "../measure.ts";
import { copies, modelPlaying, type Part } from "./part.ts";

const PROCESSES = { controller: / run bench /, worker: /main\.js worker/, redis: /(redis|valkey)-server/ };
/** A short context keeps the scripted model's own work out of the figures. The journal holds each output whole. */
const ARMS = { full: { context: { strategy: "none", output_cap: 200 } } };

const readers = (task: string) => ({
  status: "status bench",
  report: "report bench",
  html_report: "report bench --out report.html",
  verify: "verify bench",
  show: `show bench ${task} --repeat 1`,
  export: "export bench --format atif",
  run_again: "run bench --split formal",
});

/** Runs 100 trials of 100 steps with 20 KB outputs, and times the commands that read them and ten times as many. */
export const journals: Part = async ({ short }) => {
  const [trials, steps] = short ? [4, 5] : [100, 100];
  const tasks = copies(await demoTask(), trials);
  const commands = Array.from({ length: steps }, (_, step) => `seq ${step}00000 ${step}99999 | head -c 20000`);
  await using model = await modelPlaying(() => commands);
  const ran = await frozenExperiment(tasks, model.url, { arms: ARMS });
  const { seconds, peaks } = await watched(PROCESSES, () => ran.run());
  const figures: Record<string, number> = { run_s: seconds, ...megabytes(peaks) };

  const tenfold = await frozenExperiment(tasks, model.url, { arms: ARMS, repeats: 10 });
  storeAsEveryRepeat(new Experiment(ran.cwd, "bench"), new Experiment(tenfold.cwd, "bench"));
  for (const [size, experiment] of [[trials, ran] as const, [10 * trials, tenfold] as const]) {
    for (const [name, args] of Object.entries(readers(tasks[0]?.instance_id ?? ""))) {
      const read = await timed(() => peakMegabytesOf(args, experiment));
      figures[`${size}_${name}_s`] = read.seconds;
      figures[`${size}_${name}_mb`] = read.value;
    }
  }
  return figures;
};

/** One trial that fills its journal as fast as it can: new bytes in a large file, and outputs that JSON makes longer. */
export const worstAgent: Part = async ({ short }) => {
  const step =
    "head -c 8000000 /dev/urandom >> grown.bin; head -c 1000000 /dev/urandom > $RANDOM.bin; head -c 1000000 /dev/zero";
  const ending = "rm *.bin; head -c 7000000 /dev/urandom > submitted.bin";
  await using model = await modelPlaying(() => [...Array(short ? 3 : 54).fill(step), ending]);
  const experiment = await frozenExperiment([await demoTask()], model.url, { arms: ARMS });
  const { seconds, peaks } = await watched(PROCESSES, () => experiment.run());
  const journal_mb = Buffer.byteLength(experiment.trials()[0]?.read("journal.jsonl") ?? "") / 2 ** 20;
  return { run_s: seconds, journal_mb, ...megabytes(peaks) };
};

async function demoTask(): Promise<Task> {
  return demoTasks(await ensureDemoImage())[0] as Task;
}

/** A command may end before its memory is sampled, so it reports its own peak. */
async function peakMegabytesOf(args: string, place: Place): Promise<number> {
  const report = 'data:text/javascript,process.on("exit", () => console.log("\\n", process.resourceUsage().maxRSS))';
  const output = await run(process.execPath, ["--import", report, MAIN, ...args.split(" ")], place);
  return Number(output.trimEnd().split("\n").at(-1)) / 1024;
}

function megabytes(peaks: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(peaks).map(([name, peak]) => [`${name}_mb`, peak]));
}

/** Copies each task's trial, so that reading is timed on a size that would take too long to run. */
function storeAsEveryRepeat(from: Experiment, to: Experiment): void {
  const byTask = new Map([...new ResultStore(from).results.values()].map((result) => [result.task, result]));
  recordStart(to);
  const head = recordPins(to, latest(readLedger(from)).plan.pins);
  const store = new ResultStore(to);
  for (const { id, configFile } of plannedTrials(store, latest(readLedger(to)).plan, "formal")) {
    const result = byTask.get(id.task);
    if (!result) throw new Error(`${id.task} has no trial to copy.`);
    const events = [...eachEvent(from, result)].map((event) =>
      event.type === "open" ? { ...event, trial: trialPath(id) } : event,
    );
    store.saveConfigFile(id, configFile);
    store.openJournal(id);
    store.appendJournal(
      id,
      events.map((event) => JSON.stringify(event)),
    );
    store.finish({ ...result, ...id }, events, head);
  }
  anchorResults(store);
}
