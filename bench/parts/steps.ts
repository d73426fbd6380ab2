import { frozenExperiment } from "../../rig/swetrial.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { median, span } from "../measure.ts";
import { miniSweAgent, peerContainersGone } from "../peers.ts";
import { modelPlaying, type Part, readingSteps, STRATEGIES } from "./part.ts";

/** The time from one reply to the next request, as the model's server sees it, where the command does nothing. */
export const step: Part = async ({ tasks: [task], short }) => {
  async function overhead(steps: number, delay_ms: number, agent: (url: string) => Promise<unknown>) {
    const arrivals: number[] = [];
    await using model = await modelPlaying(() => {
      arrivals.push(performance.now());
      return Array(steps).fill("true");
    }, delay_ms);
    await agent(model.url);
    return median(arrivals.slice(1).map((time, index) => time - (arrivals[index] ?? 0) - delay_ms));
  }
  const ours = async (url: string) => (await frozenExperiment([task], url)).run(1);
  const peer = (url: string) => miniSweAgent([task], url, 1);
  const [many, few] = short ? [10, 3] : [50, 7];
  const [ours_ms, ours_with_latency_ms] = [await overhead(many, 0, ours), await overhead(few, 2000, ours)];
  const [peer_ms, peer_with_latency_ms] = [await overhead(many, 0, peer), await overhead(few, 2000, peer)];
  await peerContainersGone();
  return {
    ours_ms,
    peer_ms,
    ratio: peer_ms / ours_ms,
    ours_with_latency_ms,
    peer_with_latency_ms,
    with_latency_ratio: peer_with_latency_ms / ours_with_latency_ms,
  };
};

/** A long trial against a short one, under each strategy. */
export const length: Part = async ({ tasks: [task], short }) => {
  const figures: Record<string, number> = {};
  for (const steps of short ? [5, 25] : [25, 250]) {
    await using model = await modelPlaying(() => readingSteps(steps - 1));
    const experiment = await frozenExperiment([task], model.url, { arms: STRATEGIES, limits: { cost_per_task: null } });
    await experiment.run(1);
    for (const trial of experiment.trials()) {
      if (trial.measures?.steps !== steps) throw new Error(`${trial.arm} ended early, with ${trial.exit_reason}.`);
      const calls = eventsOf(trial.events(), "call").map((call) => call.at);
      figures[`${trial.arm}_${steps}_step_ms`] = span(calls) / (steps - 1);
      figures[`${trial.arm}_${steps}_step_bytes`] = Buffer.byteLength(trial.read("journal.jsonl")) / steps;
    }
  }
  return figures;
};
