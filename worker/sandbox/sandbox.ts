import type { FileChange } from "../../src/formats/actions.ts";

export interface CommandResult {
  /** Standard output and error together, as safe text, with its middle left out past the sandbox's cap. */
  output: string;
  exit_code: number | null;
  timed_out: boolean;
}

/** The container, or the stream into it, is gone. */
export class ContainerDied extends Error {}

/** One trial's container. Calls run one at a time, in the order in which they were made. */
export interface Sandbox extends AsyncDisposable {
  /** Whether the container is known to be gone, so that every call would fail. */
  readonly ended: boolean;
  run(command: string, seconds: number): Promise<CommandResult>;
  /** The repository's files that differ from the last call of `changes` or `restore`, or from the start. */
  changes(): Promise<FileChange[]>;
  /** Makes the repository what it was at the start, with `changes` applied in order. */
  restore(changes: readonly FileChange[]): Promise<void>;
  /** Stops every process, then gives the difference from the start: in `paths`, or else everywhere. */
  patch(paths?: readonly string[]): Promise<{ patch: string; left_out: string[] }>;
}
