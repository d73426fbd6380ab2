import type { NoVerdict } from "../formats/import-record.ts";

/** What a file says of one trial, apart from its patch or verdict. */
interface ImportedTrial {
  task: string;
  repeat: number;
  cost: number | null;
  steps?: number;
  /** Why it counts as unresolved although no test failed. */
  cause?: NoVerdict;
}

export interface ImportedOutcome extends ImportedTrial {
  /** Null where the file names no arm. */
  arm: string | null;
  resolved: boolean;
}

export interface ImportedPatch extends ImportedTrial {
  patch: string;
  /** The patch was given the last line end that it lacked. */
  mended: boolean;
}

export interface Outcomes {
  kind: "outcomes";
  outcomes: ImportedOutcome[];
  /**
   * Set where the source leaves tasks out. A list of the resolved leaves out those that `failed`, and the harness's
   * logs those with `no_patch`. `total` counts all tasks, where the source says.
   */
  omits?: { which: "failed" | "no_patch"; total?: number };
}

export interface Patches {
  kind: "predictions";
  patches: ImportedPatch[];
}

/** `files` are those whose contents were used. */
export type ImportedFile = (Outcomes | Patches) & { files: string[] };

export function unresolved(task: string, cause?: NoVerdict): ImportedOutcome {
  return { arm: null, task, repeat: 1, resolved: false, cost: null, cause };
}

/** The ids of the tasks with no verdict, by cause, or undefined where there are none. */
export function byCause(trials: readonly ImportedTrial[]): Partial<Record<NoVerdict, string[]>> | undefined {
  const ids: Partial<Record<NoVerdict, string[]>> = {};
  for (const { task, cause } of trials) {
    if (!cause) continue;
    ids[cause] ??= [];
    ids[cause].push(task);
  }
  return Object.keys(ids).length > 0 ? ids : undefined;
}
