import type { Agent } from "../trial/trial.ts";
import { runLoop } from "./builtin/loop.ts";

// An agent turns a trial's problem into a patch. builtin/ is our own, and outside/ runs someone else's program.

/** Runs or resumes a trial until its journal has an `exit`. */
export const solve: Agent = async (trial) => {
  const { agent } = trial.config;
  if (!agent) return runLoop(trial);
  const { runOutside } = await import("./outside/outside.ts");
  return runOutside(trial, agent);
};
