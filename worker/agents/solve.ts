import type { Agent } from "../trial/trial.ts";
import { runLoop } from "./builtin/loop.ts";
import { runOutside } from "./outside/outside.ts";

// An agent turns a trial's problem into a patch. Each kind of agent has a folder here, and is one `Agent`.

/** Runs or resumes a trial until its journal has an `exit`. */
export const solve: Agent = (trial) => (trial.config.agent ? runOutside(trial, trial.config.agent) : runLoop(trial));
