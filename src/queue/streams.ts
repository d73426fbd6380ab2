import type { Redis } from "ioredis";
import { JournalEvent } from "../formats/journal.ts";

/** An event in a journal's stream. `prev` is the id of the entry that its writer saw before it. */
export type StreamEntry = [id: string, fields: [prevField: string, prev: string, eventField: string, event: string]];

/** Entries can be megabytes long, so a stream is read a few at a time. */
export const PAGE_ENTRIES = 8;

/** A stream's entries after the one with the id `after`, a page at a time. */
export async function* pagesOf(redis: Redis, stream: string, after = "0"): AsyncGenerator<StreamEntry[]> {
  for (let cursor = after; ; ) {
    const news = await redis.xread("COUNT", PAGE_ENTRIES, "STREAMS", stream, cursor);
    const page = (news?.[0]?.[1] ?? []) as StreamEntry[];
    const last = page.at(-1);
    if (last) yield page;
    if (!last || page.length < PAGE_ENTRIES) return;
    cursor = last[0];
  }
}

export function eventOf([, fields]: StreamEntry): JournalEvent {
  return JournalEvent.parse(JSON.parse(fields[3]));
}
