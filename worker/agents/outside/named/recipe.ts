import type { NamedAgent, Packages } from "../../../../src/formats/agent.ts";
import type { ModelConfig } from "../../../../src/formats/model.ts";

export interface Setting {
  agent: NamedAgent;
  model: ModelConfig;
  cpu: "x64" | "arm64";
}

/** How to install and start one named agent. */
export interface Recipe {
  packages(setting: Setting): { npm?: Packages; pip?: Packages };
  /** `window` is the model's context window, where its server gives one. */
  start(setting: Setting, window: number | null): Start;
  /** Patterns of the files that it leaves in the repository. */
  litter?: string[];
  /** Put before the task. */
  preamble?: string;
}

export interface Start {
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
