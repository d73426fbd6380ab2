import type { JournalEvent } from "../../src/formats/journal.ts";
import { OUTPUT_BYTES } from "../sandbox/shell.ts";

/** The room in a journal for outputs and lists of changed files: in one run of the agent, and over all restarts. */
const RUN_BYTES = 32_000_000;
const JOURNAL_BYTES = 48_000_000;
/** One action may take this part of what is left, so the room runs out slowly and never at once. */
const SHARE = 1 / 50;
const LEAST_BYTES = 200;

/** How much the journal keeps of an action. It follows from the journal alone, so a resume does not change it. */
export class OutputAllowance {
  #read = 0;
  #inRun = 0;
  #inJournal = 0;

  /** For the action that comes after `events`, which must only have grown since the last time. */
  bytesAfter(events: readonly JournalEvent[]): number {
    for (const event of events.slice(this.#read)) {
      if (event.type === "restart") this.#inRun = 0;
      const bytes = countedBytes(event);
      this.#inRun += bytes;
      this.#inJournal += bytes;
    }
    this.#read = events.length;
    const room = Math.min(RUN_BYTES - this.#inRun, JOURNAL_BYTES - this.#inJournal);
    return Math.min(OUTPUT_BYTES, Math.max(LEAST_BYTES, Math.floor(room * SHARE)));
  }
}

function countedBytes(event: JournalEvent): number {
  if (event.type === "action") return jsonBytes(event.output);
  if (event.type === "message") return jsonBytes(event.text);
  return event.type === "files" ? jsonBytes(event.changes) : 0;
}

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}
