import type { Reply } from "../../../../src/formats/calls.ts";
import type { EventOf, JournalEvent } from "../../../../src/formats/journal.ts";
import type { Message, ModelRequest } from "../../../model/request.ts";
import type { ToolName } from "../tools.ts";
import type { Count } from "./clip.ts";

/** What a strategy asks of the model. The driver makes it fit, and cuts `detail` short if it must. */
export interface Question {
  prompt: string;
  detail?: string;
  schema?: ModelRequest["schema"];
}

export type Summary = Pick<EventOf<"compaction">, "method" | "text"> & Partial<EventOf<"compaction">>;

export interface Round {
  /** The model's answers so far in this compaction, in order. */
  replies: readonly Reply[];
  /** How many of its requests the server has refused as too long. */
  overflows: number;
  /** The most tokens that a summary may take. */
  room: number;
  count: Count;
}

/** One trial's use of a strategy. Its answers must follow from the events that it has observed, and nothing else. */
export interface Compactor {
  observe?(event: JournalEvent): void;
  /** The next question, or what replaces the history, or that the compaction has failed. */
  compact(round: Round): Question | Summary | "failed";
}

/** A strategy decides only what replaces the history. When, and within how many tokens, is the driver's matter. */
export interface Strategy {
  /** Added to the system prompt. */
  instructions?: string;
  /** Beside `bash` and `submit`. */
  tools?: ToolName[];
  /** How an output enters the context; by default, `cap` bytes of its head and tail. */
  show?(action: EventOf<"action">, cap: number): string;
  /** The messages that outlast a compaction; by default, none. */
  keep?(history: readonly Message[]): Message[];
  /** A strategy without it never compacts. */
  start?(): Compactor;
}
