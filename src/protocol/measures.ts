import { z } from "zod";
import { eventsOf, type JournalEvent, type Purpose, Usage } from "./events.ts";

const Calls = Usage.extend({ calls: z.int(), cost: z.number().nullable() });

/** Counts of one trial. Reports sum them before they take any ratio. */
export const Measures = z.object({
  steps: z.int(),
  usage: z.object({ agent: Calls, compaction: Calls }),
});
export type Measures = z.infer<typeof Measures>;

export function measure(events: readonly JournalEvent[]): Measures {
  const agent = sumCalls(events, "agent");
  return { steps: agent.calls, usage: { agent, compaction: sumCalls(events, "compaction") } };
}

function sumCalls(events: readonly JournalEvent[], purpose: Purpose): z.infer<typeof Calls> {
  const calls = eventsOf(events, "call").filter((call) => call.purpose === purpose);
  const sum = { calls: calls.length, input: 0, cached_input: 0, cache_write: 0, output: 0, reasoning: 0 };
  for (const { usage } of calls) for (const key of Usage.keyof().options) sum[key] += usage?.[key] ?? 0;
  const priced = calls.every((call) => call.cost !== null);
  return { ...sum, cost: priced ? calls.reduce((total, call) => total + (call.cost ?? 0), 0) : null };
}
