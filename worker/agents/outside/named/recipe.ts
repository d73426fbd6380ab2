import type { NamedAgent, Packages } from "../../../../src/formats/agent.ts";
import type { ModelConfig } from "../../../../src/formats/model.ts";

// This folder knows the agents that an arm can ask for by name. Each is one file with a `Recipe`: the package to
// install, and the command line that points the agent at the relay with its web search, updates and telemetry off.
// A new one also needs its line in ../program.ts, and its name and APIs in src/formats/agent.ts.

interface AgentSetup {
  agent: NamedAgent;
  model: ModelConfig;
  cpu: "x64" | "arm64";
}

/** How to install and start one named agent. */
export interface Recipe {
  packages(setup: AgentSetup): { npm?: Packages; pip?: Packages };
  /** `window` is the model's context window, where its server gives one. */
  start(setup: AgentSetup, window: number | null): Invocation;
  /** Patterns of the files that it leaves in the repository. */
  litter?: string[];
  /** Put before the task. */
  preamble?: string;
}

export interface Invocation {
  /** The program and its arguments. The task comes on standard input. */
  argv: string[];
  env?: Record<string, string | number | null>;
  /** Files to write first, by their absolute paths. */
  files?: Record<string, string>;
}

/** An agent that is made for conversation would answer a bare issue with advice. */
export const ASK_FOR_A_FIX =
  "Resolve the issue below by changing the repository in the current folder. " +
  "There is no network, and nobody to answer questions.\n\n";
