import type { JournalEvent } from "./journal.ts";

/** How long the model's calls and the commands took, to a tenth of a second. Queues, pauses and grading stay out. */
export function workingSeconds(events: readonly JournalEvent[]): number {
  const ms = events.reduce((sum, event) => sum + (event.type === "call" || event.type === "action" ? event.ms : 0), 0);
  return Math.round(ms / 100) / 10;
}
