import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Trial } from "../../rig/swetrial.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import type { Task } from "../../src/formats/task.ts";
import { median, span, timed } from "../measure.ts";
import { miniSweAgent, peerContainersGone, stockHarness } from "../peers.ts";
import { floorSeconds } from "./floor.ts";
import { modelPlaying, type Part } from "./part.ts";
import { AT_ONCE, commandsAskedFor, commandsOf, ourLap, requireRightVerdicts } from "./race.ts";

/** Against mini-swe-agent followed by the stock harness, and against the floor. */
export const endToEnd: Part = async ({ tasks }) => {
  const { figures, patches } = await race(tasks, 0);
  const floor_s = await floorSeconds(tasks, (task) => commandsOf(task, tasks), patches, AT_ONCE);
  return { ...figures, floor_s, floor_ratio: figures.ours_s / floor_s };
};

export const withLatency: Part = async ({ tasks }) => (await race(tasks, 2000)).figures;

async function race(tasks: Task[], delay_ms: number) {
  await using model = await modelPlaying((request) => commandsAskedFor(request, tasks), delay_ms);
  const ours = await ourLap(tasks, model.url);
  const agent = await timed(() => miniSweAgent(tasks, model.url, AT_ONCE));
  const harness = await timed(() => stockHarness(tasks, agent.value, AT_ONCE));
  await peerContainersGone();

  const verdicts = [...harness.value.reports].map(([id, report]) => [id, report.resolved] as const);
  requireRightVerdicts("The stock harness", new Map(verdicts), tasks);
  const peerLogs = tasks.map((task) =>
    readFileSync(join(harness.value.logs, task.instance_id, "run_instance.log"), "utf8"),
  );
  const figures = {
    ours_s: ours.seconds,
    peers_s: agent.seconds + harness.seconds,
    peer_agent_s: agent.seconds,
    peer_harness_s: harness.seconds,
    ratio: (agent.seconds + harness.seconds) / ours.seconds,
    our_grading_overhead_s: median(ours.trials.map(ourGradingOverhead)),
    peer_grading_overhead_s: median(peerLogs.map(peerGradingOverhead)),
  };
  return { figures, patches: agent.value };
}

function ourGradingOverhead(trial: Trial): number {
  const events = trial.events();
  const last = (type: "claim" | "verdict") => eventsOf(events, type).at(-1)?.at ?? Number.NaN;
  return (last("verdict") - last("claim")) / 1000 - evalScriptSeconds(trial.read("grading/run_instance.log"));
}

function peerGradingOverhead(log: string): number {
  const times = (log.match(/^\d{4}-\d\d-\d\d [\d:]{8},\d{3}/gm) ?? []).map((time) =>
    Date.parse(time.replace(",", ".")),
  );
  return span(times) / 1000 - evalScriptSeconds(log);
}

function evalScriptSeconds(log: string): number {
  return Number(log.match(/Test runtime: ([\d.]+) seconds/)?.[1]);
}
