import { z } from "zod";
import { type Purpose, Usage } from "./calls.ts";
import { eventsOf, type JournalEvent } from "./journal.ts";
import { sum } from "./numbers.ts";
import { addServing, NO_SERVING, Serving, servingReader } from "./serving.ts";

const Calls = Usage.extend({ calls: z.int(), cost: z.number().nullable() });

const count = z.int().default(0);

/** Counts of one trial. Reports sum them before they take any ratio, but for the two that are maxima. */
export const Measures = z.object({
  steps: z.int(),
  /** These give compaction's share of the cost, and the cache hit rate. */
  usage: z.object({ agent: Calls, compaction: Calls }),
  /** With any of these, `usage` is too low. */
  calls_without_usage: count,
  /** A maximum: one call's input plus output. */
  peak_tokens: count,
  /** A maximum: by how many tokens the server's count of an input passed our estimate. */
  largest_underestimate: count,
  /** Requests that the server refused as too long. */
  overflows: count,
  compactions: count,
  /** Compactions that had no reply rejected. */
  first_try: count,
  fallbacks: count,
  rebuilds: count,
  trims: count,
  stale_entries: count,
  revived_entries: count,
  hist_calls: count,
  /** Repeated work is `repeated_actions` over `actions_after_compaction`. */
  actions_after_compaction: count,
  repeated_actions: count,
  /** From version 2. */
  serving: Serving.optional(),
  /** How long its calls and commands took. From version 2. */
  seconds: z.number().optional(),
});
export type Measures = z.infer<typeof Measures>;

const ACTIONS_AFTER_COMPACTION = 10;

export function measure(events: readonly JournalEvent[]): Measures {
  const agent = sumCalls(events, "agent");
  const counted = eventsOf(events, "call").flatMap(({ usage, estimate }) => (usage ? { ...usage, estimate } : []));
  const compactions = eventsOf(events, "compaction");
  return {
    steps: agent.calls,
    usage: { agent, compaction: sumCalls(events, "compaction") },
    calls_without_usage: eventsOf(events, "call").filter((call) => !call.usage && !call.unreadable).length,
    peak_tokens: Math.max(0, ...counted.map((call) => call.input + call.output)),
    largest_underestimate: Math.max(0, ...counted.map((call) => call.input - call.estimate)),
    overflows: eventsOf(events, "call_failed").filter((call) => call.overflow).length,
    compactions: compactions.length,
    first_try: compactions.filter((compaction) => compaction.rejections.length === 0).length,
    fallbacks: compactions.filter((compaction) => compaction.fallback).length,
    rebuilds: compactions.filter((compaction) => compaction.method === "rebuild").length,
    trims: eventsOf(events, "trim").length,
    stale_entries: compactions.flatMap((compaction) => compaction.stale).length,
    revived_entries: compactions.flatMap((compaction) => compaction.revived).length,
    hist_calls: eventsOf(events, "action").filter((action) => action.tool === "hist").length,
    ...repeatedWork(events),
    seconds: workingSeconds(events),
    serving: events.map(servingReader()).reduce(addServing, NO_SERVING),
  };
}

/** How long the model's calls and the commands took, to a tenth of a second. Queues, pauses and grading stay out. */
export function workingSeconds(events: readonly JournalEvent[]): number {
  const ms = sum(events.map((event) => (event.type === "call" || event.type === "action" ? event.ms : 0)));
  return Math.round(ms / 100) / 10;
}

/** Shell actions soon after a compaction, and those that ran before it too with the repository unchanged since. */
function repeatedWork(events: readonly JournalEvent[]) {
  const work = { actions_after_compaction: 0, repeated_actions: 0 };
  const firstRuns = new Map<string, number>();
  let last = { id: 0, command: "" };
  let compactedAfter = -Infinity;
  for (const event of events) {
    if (event.type === "compaction") compactedAfter = last.id;
    if (event.type === "files" && event.changes.length > 0) {
      firstRuns.clear();
      firstRuns.set(last.command, last.id);
    }
    if (event.type !== "action") continue;
    last = { id: event.id, command: event.command?.trim().replace(/\s+/g, " ") ?? "" };
    if (event.command === null) continue;
    const firstRun = firstRuns.get(last.command) ?? event.id;
    firstRuns.set(last.command, firstRun);
    if (event.id - compactedAfter > ACTIONS_AFTER_COMPACTION) continue;
    work.actions_after_compaction++;
    if (firstRun <= compactedAfter) work.repeated_actions++;
  }
  return work;
}

function sumCalls(events: readonly JournalEvent[], purpose: Purpose): z.infer<typeof Calls> {
  const calls = eventsOf(events, "call").filter((call) => call.purpose === purpose);
  const tokens = (kind: keyof Usage) => sum(calls.map(({ usage }) => usage?.[kind] ?? 0));
  return {
    calls: calls.length,
    input: tokens("input"),
    cached_input: tokens("cached_input"),
    cache_write: tokens("cache_write"),
    output: tokens("output"),
    reasoning: tokens("reasoning"),
    cost: calls.every(({ cost }) => cost !== null) ? sum(calls.map(({ cost }) => cost ?? 0)) : null,
  };
}
