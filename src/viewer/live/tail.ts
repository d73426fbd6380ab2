import { statSync } from "node:fs";
import { JournalEvent } from "../../formats/journal.ts";
import { parseJson } from "../../formats/json.ts";
import { rawLines } from "../../formats/jsonl.ts";
import { NO_SPEND, spendAfter } from "../../formats/spend.ts";
import { words } from "../../text/figures.ts";
import { commandOf } from "../trial/timeline.ts";

const DOING_CHARACTERS = 200;

/** How far an unfinished trial has come, from the first `bytes` of its journal. `doing` is null until it begins. */
export const NOT_BEGUN = { inode: 0, bytes: 0, events: 0, steps: 0, spend: NO_SPEND, doing: null as string | null };
export type Tail = typeof NOT_BEGUN;

/** Reads only what was added to the journal since `before`. */
export function readOn(file: string, before: Tail): Tail {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return NOT_BEGUN;
  const replaced = stats.ino !== before.inode || stats.size < before.bytes;
  const tail = replaced ? { ...NOT_BEGUN, inode: stats.ino } : { ...before };
  for (const line of stats.size > tail.bytes ? rawLines(file, tail.bytes) : []) {
    const text = String(line);
    if (!text.endsWith("\n")) break;
    tail.bytes += line.length;
    tail.events += 1;
    // A damaged line is reported when the trial is opened.
    const { data: event } = JournalEvent.safeParse(parseJson(text));
    if (!event) continue;
    tail.spend = spendAfter(tail.spend, event);
    tail.doing = doingAfter(event)?.slice(0, DOING_CHARACTERS) ?? tail.doing;
    if (event.type === "call" && event.purpose === "agent") tail.steps += 1;
    if (event.type === "restart") tail.steps = 0;
  }
  return tail;
}

function doingAfter(event: JournalEvent): string | undefined {
  switch (event.type) {
    case "claim":
      return `Taken up by worker ${event.worker}`;
    case "request":
      return event.purpose === "compaction" ? "Compacting its context" : undefined;
    case "call":
      return event.reply.tool_calls.map((call) => `$ ${commandOf(call)}`).at(-1);
    case "call_failed":
      return `A call failed: ${event.message}`;
    case "fault":
      return `Stopped by a fault: ${event.message}`;
    case "doubt":
      return `Set aside: ${event.message}`;
    case "exit":
      return "Being graded";
    case "verdict":
      return `Graded: ${words(event.outcome)}`;
  }
}
