import type { Cause } from "../../analysis/failures.ts";

/** One trial as a reader is told it. The page and `show` both render this, and add nothing of their own. */
export interface TrialStory {
  /** The trial's folder under results/NAME. */
  path: string;
  title: string;
  /** What a reader must know before the rest. */
  warnings: string[];
  /** Null until there is a verdict. */
  resolved: boolean | null;
  cause: Cause | null;
  /** The verdict, the ending and the cost, a sentence or two each. */
  summary: string[];
  context: ContextSizes;
  /** What grading found, and then the patch. */
  findings: Section[];
  /** The prompts, steps and compactions, in the order in which they happened. */
  timeline: Section[];
}

export interface ContextSizes {
  /** The input of each step. */
  tokens: number[];
  /** The steps after which the context was compacted. */
  compactions: number[];
  threshold: number | null;
  limit: number | null;
}

export interface Section {
  kind: "grading" | "patch" | "prompt" | "step" | "compaction" | "event";
  title: string;
  /** Its tokens and cost. */
  figures?: string;
  parts: Part[];
}

/** A `note` or a `warning` is our own sentence. Every other kind is text from a model, a task or a tool. */
export interface Part {
  kind: "note" | "warning" | "prose" | "command" | "output" | "diff" | "state";
  text: string;
  label?: string;
  /** Of use now and then, and so left out until it is asked for. */
  folded?: boolean;
  /** What the model was shown in place of `text`, where that was not all of it. */
  shown?: string;
}
