import type { JournalEvent } from "./journal.ts";

/** The event without the bytes of the agent's files. They are most of a large journal, and only a resume reads them. */
export function withoutFileContents(event: JournalEvent): JournalEvent {
  if (event.type === "bytes") return { ...event, sizes: [], data: "" };
  if (event.type !== "files" || event.snapshot) return event;
  return { ...event, changes: event.changes.map((change) => ({ ...change, content: null })) };
}
