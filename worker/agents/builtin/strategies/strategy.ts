// The interface of a context strategy. The built-in ones and those loaded from a file are written against the same.
// It imports nothing, and all that passes through it is JSON.

/**
 * Decides what the model sees of its history. swetrial decides when to compact, and within how many tokens.
 * Each method must be a function of its argument alone: a resumed trial calls it again, and must get the same answer.
 * A strategy with neither `compact` nor `keep` never compacts.
 */
export interface Strategy<Memory = unknown> {
  /** Text to add to the system prompt. */
  instructions?(helpers: Helpers): string;
  /** `hist` lets the model search and read the outputs of earlier actions. */
  tools?: "hist"[];
  /** How an output enters the context, within `cap` characters. By default, `cap` bytes of its head and tail. */
  show?(output: Helpers & { action: number; tool: string; text: string; cap: number }): string;
  /**
   * Called when the context is full, and again after each reply to a question, until it gives a summary.
   * "failed" ends the trial as `compaction_failed`.
   */
  compact?(round: Round<Memory>): Question | Summary<Memory> | "failed";
  /**
   * The steps that stay after the summary. It may leave steps out and replace their outputs, and change nothing else.
   * Summary and steps together should take less than `room` tokens, or the next compaction comes at once.
   * Without it no step stays, and the last two actions are repeated as text where they fit.
   */
  keep?(compacted: Helpers & { steps: Step[]; summary: string; memory?: Memory; room: number }): Step[];
}

export interface Helpers {
  /** Tokens, by o200k_base. */
  count(text: string): number;
  /** As much of both ends of a text as fits in `tokens`. */
  clip(text: string, tokens: number): string;
  /** Fills in one of the arm's `prompts`, or a built-in one. */
  prompt(name: string, values?: Record<string, string | number>): string;
}

/** Where a compaction stands. */
export interface Round<Memory = unknown> extends Helpers {
  /** The task's message, which always stays in the context. */
  task: string;
  /** The steps in the context, oldest first. There is one at least. */
  steps: Step[];
  /** Every action of the trial, in the context or not. */
  actions: Action[];
  /** An action's whole output. */
  output(action: number): string;
  /** The trial's earlier compactions, oldest first. */
  earlier: { summary: string; memory?: Memory }[];
  /** The model's replies to this compaction's questions so far. */
  replies: CompactionReply[];
  /** How many of those questions the server has refused as too long. */
  overflows: number;
  /** The most tokens that a summary may take. A longer one is clipped. */
  room: number;
}

/** One reply of the model, with the outputs of its tool calls. */
export interface Step {
  /** Counts the model's replies from 1. */
  readonly id: number;
  readonly text: string;
  readonly calls: Call[];
}

export interface Call {
  readonly action: number;
  readonly tool: string;
  /** JSON, as the model wrote it. */
  readonly arguments: string;
  /** As the model sees it. */
  output: string;
}

/** A tool call that has run. */
export interface Action {
  /** Counts from 1. */
  id: number;
  tool: string;
  /** Null for `hist`, which runs outside the container. */
  command: string | null;
  exit_code: number | null;
  /** The repository's files that it changed. */
  changed: string[];
}

export interface CompactionReply {
  text: string;
  cut_off: boolean;
  /** Why the text cannot be used: it is cut off, empty or a tool call. */
  problem: string | null;
}

/** A model call. The model sees as much of the history as fits, and then `ask`, which should say to call no tool. */
export interface Question {
  ask: string;
  /** Follows `ask`, and is clipped if it must be. */
  detail?: string;
}

export interface Summary<Memory = unknown> {
  /** What replaces the history. If it is empty and the strategy keeps steps, the summary before it stays. */
  summary: string;
  /** JSON to remember. It is journalled, and comes back in `earlier`. The model does not see it. */
  memory?: Memory;
  /** For the journal, and the report's counts. */
  notes?: {
    method?: string;
    /** Why each earlier reply of this compaction was rejected. */
    rejections?: string[];
    /** Whether the strategy gave up its usual way for a second one. */
    fallback?: boolean;
    /** The ids of remembered entries that went stale, and that came back. */
    stale?: string[];
    revived?: string[];
  };
}
