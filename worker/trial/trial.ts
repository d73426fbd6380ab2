// What an agent is given: one trial, with its journal and its container.

import type Docker from "dockerode";
import type { TrialConfig } from "../../src/formats/config.ts";
import type { ArmEvidence } from "../../src/formats/evidence.ts";
import type { JournalEvent, NewEvent } from "../../src/formats/journal.ts";
import type { Problem } from "../../src/formats/task.ts";
import type { openSandbox } from "../sandbox/container.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";

export interface Journal {
  /** All that has been stored, by earlier owners too. */
  readonly events: readonly JournalEvent[];
  /**
   * Resolves once the event is stored and in `events`. Events are stored in the order of the calls.
   * A `request` reserves its worst cost: it waits for room in the budget, and later events pass it meanwhile, or it
   * rejects where there is none. A `call` resolves once the trial may use the processor again. Neither wait is the
   * trial's own time.
   */
  append(event: NewEvent): Promise<void>;
}

/** One model's rate limit, shared by all workers. */
export interface Backoff {
  wait(signal: AbortSignal): Promise<void>;
  start(ms: number): Promise<void>;
}

/** What an agent may add to its container, beyond what the plan and the worker decide. */
export type SandboxExtras = Omit<Parameters<typeof openSandbox>[1], "image" | "limits" | "labels" | "signal">;

/** All that the agent needs to run or resume one trial. */
export interface Trial {
  /** Unique to the trial and the same on every attempt: the `prompt_cache_key`. */
  key: string;
  problem: Problem;
  config: TrialConfig;
  /** The pin of the image that `openSandbox` starts. */
  image: string;
  /** That image's id on `docker`, the engine that the trial's container runs on. */
  imageId: string;
  docker: Docker;
  journal: Journal;
  backoff: Backoff;
  openSandbox(extras?: SandboxExtras): Promise<Sandbox>;
  /** The model's pinned context window. Where there is none yet, what `discover` gives becomes it. */
  window(discover: () => Promise<number | null>): Promise<number | null>;
  /** What the arm's trials have shown of its server so far. */
  evidence(): Promise<ArmEvidence>;
  signal: AbortSignal;
}

/** Runs or resumes a trial until its journal has an `exit`. It throws only for a fault that is not the agent's. */
export type Agent = (trial: Trial) => Promise<void>;
