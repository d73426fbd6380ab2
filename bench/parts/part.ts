import { type ModelRequest, type ModelServerOptions, startModelServer } from "../../src/demo/model-server.ts";
import { playCommands } from "../../src/demo/model-server-script.ts";
import type { Task } from "../../src/formats/task.ts";
import { PEER_SUBMIT } from "../peers.ts";

export interface Inputs {
  /** Real tasks, the first of them sympy's. */
  tasks: [Task, ...Task[]];
  /** Small sizes, to see that a part works. */
  short: boolean;
}

/** One measurement of some figures. A figure's name ends in its unit. */
export type Part = (inputs: Inputs) => Promise<Record<string, number>>;

export const STRATEGIES = {
  none: { context: { strategy: "none" } },
  handoff: { context: { strategy: "handoff", limit: 16_000, threshold: 12_000 } },
  structured: { context: { strategy: "structured", limit: 16_000, threshold: 12_000 } },
  mask: { context: { strategy: "mask", limit: 16_000, threshold: 12_000 } },
};

/** A scripted model for both agents: it plays the same commands, and then submits in each one's way. */
export function modelPlaying(
  commands: (request: ModelRequest) => string[],
  delay_ms = 0,
  options?: ModelServerOptions,
) {
  return startModelServer((request) => {
    const ending = request.tools.includes("submit") ? [] : [PEER_SUBMIT];
    return { ...playCommands(request, [...commands(request), ...ending]), delay_ms };
  }, options);
}

export function copies(task: Task, count: number): Task[] {
  return Array.from({ length: count }, (_, index) => ({ ...task, instance_id: `${task.instance_id}-${index}` }));
}

/** Output that differs from step to step, of about 700 tokens. */
export function readingSteps(count: number): string[] {
  return Array.from({ length: count }, (_, step) => `cat sympy/core/*.py | tail -c +${step * 2500 + 1} | head -c 2500`);
}
