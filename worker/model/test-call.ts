import { setTimeout as sleep } from "node:timers/promises";
import type { TrialLimits } from "../../src/formats/config.ts";
import { hasReadableCall, noArmEvidence } from "../../src/formats/evidence.ts";
import { eventsOf, type JournalEvent } from "../../src/formats/journal.ts";
import type { ModelConfig } from "../../src/formats/model.ts";
import { NO_SPEND, spendAfter } from "../../src/formats/spend.ts";
import { callFor } from "./encode.ts";
import { MeteredCalls } from "./metered-call.ts";
import { probeRequest } from "./probe.ts";
import type { Caller } from "./sender.ts";
import { whyNoCall } from "./unread-calls.ts";

const SMALL_CAP = 1024;
const MOST_WAITS = 2;
const LONGEST_WAIT_MS = 10_000;

/** Asks a model for one tool call, as a trial would, outside any trial. It throws the cause and the fix of a failure. */
export async function testCall(model: ModelConfig, limits: TrialLimits, signal: AbortSignal) {
  const caller = callerOutsideTrials({ model, limits }, signal);
  const { events } = caller.journal;
  const calls = new MeteredCalls(caller);
  const ask = (cap: number) => calls.send(callFor(probeRequest(cap), caller));
  // A trial, too, lowers a cap that the server's window cannot hold.
  if ("overflow" in (await ask(model.max_output_tokens))) await ask(Math.min(SMALL_CAP, model.max_output_tokens));
  const [call] = eventsOf(events, "call");
  if (!call)
    throw new Error(
      `Even a tiny request overflows the server's window.\n${eventsOf(events, "call_failed").at(-1)?.message}`,
    );
  return {
    call,
    /** Why the reply held no readable tool call, where it did not. */
    noCall: hasReadableCall(call.reply) ? undefined : whyNoCall(call),
    unsupported: eventsOf(events, "call_failed").flatMap(({ unsupported }) => unsupported ?? []),
    spend: events.reduce(spendAfter, NO_SPEND),
  };
}

/** Its journal is in memory, and it soon gives up on a rate limit. */
export function callerOutsideTrials(config: Caller["config"], signal: AbortSignal): Caller {
  const events: JournalEvent[] = [];
  let waits = 0;
  return {
    key: "swetrial-doctor",
    problem: { instance_id: "" },
    config,
    journal: { events, append: async (event) => void events.push({ ...event, at: Date.now() }) },
    backoff: {
      wait: async () => {},
      async start(ms) {
        const said = eventsOf(events, "call_failed").at(-1)?.message;
        if (++waits > MOST_WAITS || ms > LONGEST_WAIT_MS)
          throw new Error(`The server asks us to wait. Try again later.\n${said}`);
        await sleep(ms, undefined, { signal });
      },
    },
    evidence: async () => noArmEvidence(),
    signal,
  };
}
