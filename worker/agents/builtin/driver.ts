import type { ExitReason, NewEvent } from "../../../src/formats/journal.ts";
import type { State } from "../../../src/formats/state.ts";
import type { NeutralRequest } from "../../model/api.ts";
import type { Context } from "./context.ts";
import { DIGEST_TOKENS, digest } from "./digest.ts";
import { fitQuestion } from "./question.ts";
import { outputsIn, stepsOf } from "./steps.ts";
import type { Summary } from "./strategies/strategy.ts";
import { COMPACTION_OUTPUT, USUAL_REPLY } from "./token-limits.ts";

const SHORTEST_REPLY = 256;
const MOST_OVERFLOWS = 3;
/** A summary and the actions repeated after it may fill this share of the room between the task and the threshold. */
const FULLEST_START = 0.75;
/** The words that introduce a summary. */
const FRAMING_TOKENS = 100;

export type Move = { ask: NeutralRequest } | { record: NewEvent } | { exit: ExitReason };

/** Decides the next model call, or what must come before it, so that every request fits the limit. */
export function nextMove(context: Context): Move {
  const { compacts, overflowed, tokenLimits, estimate, messages, head } = context;
  if (context.full) return compact(context);
  if (compacts && messages.length > head.length) {
    return tokenLimits.fits(estimate, COMPACTION_OUTPUT) ? step(context) : trim(context);
  }
  // There is nothing that could be left out.
  const fits = tokenLimits.fits(estimate, SHORTEST_REPLY) && (compacts || !overflowed);
  return fits ? step(context) : { exit: "context_overflow" };
}

/** The reply is capped so that the next compaction fits, but not below its usual size. */
function step({ tokenLimits, estimate, compactionRoom, messages, tools }: Context): Move {
  const room = tokenLimits.room(estimate);
  const max_output_tokens = Math.min(tokenLimits.output, room, Math.max(USUAL_REPLY, room - compactionRoom));
  return { ask: { purpose: "agent", messages: [...messages], tools, estimate, max_output_tokens } };
}

function compact(context: Context): Move {
  const { compactor, messages, summaryRoom } = context;
  if (compactor.overflows >= MOST_OVERFLOWS) return { exit: "compaction_failed" };
  const next = compactor.next(stepsOf(messages), summaryRoom);
  if (next === "failed") return { exit: "compaction_failed" };
  if (!("ask" in next)) return { record: compaction(context, next) };
  const request = fitQuestion(context, next);
  return request ? { ask: request } : trim(context);
}

function compaction(context: Context, summary: Summary): NewEvent {
  const { method = "file", rejections = [], fallback = false, stale = [], revived = [] } = summary.notes ?? {};
  // Readers of the journal know the shape of what `structured` remembers, and find it under a key of its own.
  const structured = context.kit.config.context.strategy === "structured";
  const remembered = structured ? { state: summary.memory as State | undefined } : { memory: summary.memory };
  const after = context.withKeptSteps(summary);
  const unchanged = after && outputsIn(after).filter((output) => context.messages.includes(output));
  return {
    type: "compaction",
    method,
    text: summary.summary,
    ...remembered,
    kept_actions: unchanged?.map(({ action }) => action),
    kept: after ? 0 : actionsToRepeat(context, summary.summary),
    rejections,
    fallback,
    stale,
    revived,
  };
}

function actionsToRepeat(context: Context, summary: string): number {
  const { base, tokenLimits, meter, recent } = context;
  const fullest = base + (tokenLimits.threshold - base) * FULLEST_START;
  let repeated = summary === "" ? 0 : recent.length;
  while (repeated > 0 && meter.estimate(context.summarised(summary, repeated)) > fullest) repeated--;
  return repeated;
}

/** Each trim halves the history at least, so that it ends with the task alone if nothing else fits. */
function trim({ messages, head, tokenLimits, base, meter, estimate }: Context): Move {
  // With no room for any history, the agent would take its first step over and over.
  if (!tokenLimits.lowered && !tokenLimits.fits(base + DIGEST_TOKENS, COMPACTION_OUTPUT)) {
    return { exit: "context_overflow" };
  }
  const half = Math.min(tokenLimits.room(base) - COMPACTION_OUTPUT, estimate - base) / 2 / meter.ratio;
  return { record: { type: "trim", text: digest(messages.slice(head.length), half - FRAMING_TOKENS, meter.count) } };
}
