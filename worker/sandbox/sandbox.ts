// The sandbox is the container in which an agent works: it runs commands, saves and restores the files that they make,
// and gives the patch. This file is what the rest of the worker sees, and container.ts puts the parts together.

import type { FileChange, Snapshot } from "../../src/formats/actions.ts";
import type { ByteReader, ByteStore } from "./byte-store.ts";

export { ContainerDied } from "../docker/first-process.ts";

export interface CommandResult {
  /** Standard output and error together, as safe text, with its middle left out past the sandbox's cap. */
  output: string;
  exit_code: number | null;
  timed_out: boolean;
  /** The time that the command was given, which leaves out suspension and starvation. */
  ms: number;
}

/** A Docker volume, which the container can read at `path`. */
export interface Mount {
  volume: string;
  path: string;
}

/** One trial's container. Calls run one at a time, in the order in which they were made. */
export interface Sandbox extends AsyncDisposable {
  /** The engine's id of the container. */
  readonly id: string;
  /** Whether the container is known to be gone, so that every call would fail. */
  readonly ended: boolean;
  run(command: string, seconds: number, outputBytes?: number): Promise<CommandResult>;
  /** Runs a command with no time limit, and gives its exit code. `signal` kills all that it started, for null. */
  launch(command: string, options: { onOutput(bytes: Buffer): void; signal: AbortSignal }): Promise<number | null>;
  /** Counts the milliseconds that the container is given from now on. */
  clock(): { elapsed(): number } & Disposable;
  /**
   * Saves every file that has changed since the last `save` or `restore`, or since the start.
   * `changes` are those that are the repository's, with the likeliest to matter first.
   */
  save(store: ByteStore): Promise<{ changes: FileChange[]; snapshot: Snapshot }>;
  /** Makes a new container's files those of the last snapshot. Where that is not all of its state, it says why. */
  restore(snapshots: readonly Snapshot[], read: ByteReader): Promise<string | undefined>;
  /** For a version 1 journal: makes the repository what it was at the start, with `changes` applied in order. */
  restoreRepository(changes: readonly FileChange[]): Promise<void>;
  /**
   * Stops every process, then gives the difference from the start: in `paths`, or else everywhere.
   * If a path does not exist, or none has a change, it is mistyped, and every change is taken.
   */
  patch(paths?: readonly string[]): Promise<{ patch: string; left_out: string[] }>;
  /** Tries the harness's ways to apply a patch. Where none works, it gives what they said. */
  apply(patch: string): Promise<string | undefined>;
}
