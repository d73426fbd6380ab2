import { z } from "zod";
import { Link } from "./chain.ts";
import { Defaults } from "./defaults.ts";
import { Draw } from "./draw.ts";
import { Look } from "./look.ts";
import { Plan } from "./plan.ts";
import { UnfinishedTrial } from "./unfinished.ts";
import { Version } from "./version.ts";

export const Controls = z.object({
  origin: z.string(),
  /** The configuration hash of the gold trials, which covers the dataset and the grading settings. */
  config: z.string(),
  /** From version 2: the fingerprint of the code that called the harness. */
  grader: z.string().optional(),
  /** Tasks that the user had excluded, and that were not tried. */
  skipped: z.array(z.string()).optional(),
  /** The tasks that failed. */
  exclusions: Plan.shape.exclusions,
});
export type Controls = z.infer<typeof Controls>;

const Overlaps = z.array(z.object({ experiment: z.string(), tasks: z.array(z.string()) }));

export const LedgerEntry = Link.extend({
  version: Version,
  kind: z.enum(["register", "controls", "pin", "import", "freeze", "amend", "start", "look", "stop"]),
  /** ISO 8601, by the author's clock. */
  time: z.string(),
  author: z.string(),
  commit: z.string().nullable(),
  reason: z.string(),
  plan: Plan,
  /** On `register`, from version 2. */
  defaults: Defaults.optional(),
  /** On `register`, and on an `amend` of the dataset or the sample. */
  draw: Draw.optional(),
  /** On `controls`. */
  controls: Controls.optional(),
  /** On a `freeze` or `amend` that lets the formal run go ahead with no controls. */
  without_controls: z.literal(true).optional(),
  /** Formal tasks that other experiments in the same folder have had in their tuning splits. */
  tuned_elsewhere: Overlaps.optional(),
  /** Formal tasks on which other experiments in the same folder had started their own formal runs. */
  run_elsewhere: Overlaps.optional(),
  /** On `look`. */
  look: Look.optional(),
  /** On `stop`: where the results index ended. */
  index: z.object({ entries: z.int().nonnegative(), head: z.string() }).optional(),
  /** On `stop`: the formal trials that had begun and not finished. */
  unfinished: z.array(UnfinishedTrial).optional(),
  /** The hash of plan.md as this entry left it, but for its last line. */
  document: z.string(),
});
export type LedgerEntry = z.infer<typeof LedgerEntry>;

/** An entry without its hashes, which is all that a reader of the plan's history needs. */
export type Entry = Omit<LedgerEntry, "document" | keyof Link>;

/** A ledger always has its `register` entry. */
export function latest<T extends Entry>(ledger: readonly T[]): T {
  return ledger.at(-1) as T;
}

export function latestDraw(ledger: readonly Entry[]): Draw {
  return ledger.findLast(({ draw }) => draw)?.draw as Draw;
}

export function isFrozen(ledger: readonly Entry[]): boolean {
  return ledger.some(({ kind }) => kind === "freeze");
}

/** Whether the formal run has started, so that every amendment is post hoc. */
export function hasStarted(ledger: readonly Entry[]): boolean {
  return ledger.some(({ kind }) => kind === "start");
}
