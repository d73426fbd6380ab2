import type { ExitReason, NewEvent } from "../../../src/formats/journal.ts";
import type { Message, ModelRequest } from "../../model/request.ts";
import { prompt } from "../../prompts/prompts.ts";
import { type Context, DETAIL_TOKENS, KEPT_ACTIONS, tell } from "./context.ts";
import { clipCharacters, clipTokens } from "./strategies/clip.ts";
import type { Compactor, Question, Summary } from "./strategies/strategy.ts";
import { COMPACTION_OUTPUT, USUAL_REPLY } from "./token-limits.ts";

const SHORTEST_REPLY = 256;
const MOST_OVERFLOWS = 3;
/** What a compaction is told of the steps that it had to leave out, at the least. */
const DIGEST_TOKENS = 300;
const SMALLEST_SHARE = 200;
/** The last actions are kept only while a quarter of the way from the task to the threshold stays free. */
const FULLEST_START = 0.75;

export type Move = { ask: ModelRequest } | { record: NewEvent } | { exit: ExitReason };

/** Decides the next model call, or what must come before it, so that every request fits the limit. */
export function nextMove(context: Context): Move {
  const { compactor, tokenLimits, estimate, messages, head } = context;
  if (!compactor) return context.overflowed ? { exit: "context_overflow" } : step(context);
  if (context.full) return compact(context, compactor);
  if (messages.length > head.length)
    return tokenLimits.fits(estimate, COMPACTION_OUTPUT) ? step(context) : trim(context);
  return tokenLimits.fits(estimate, SHORTEST_REPLY) ? step(context) : { exit: "context_overflow" };
}

/** The reply is capped so that the next compaction fits, but not below its usual size. */
function step({ tokenLimits, estimate, compactionRoom, messages, tools }: Context): Move {
  const room = tokenLimits.room(estimate);
  const max_output_tokens = Math.min(tokenLimits.output, room, Math.max(USUAL_REPLY, room - compactionRoom));
  return { ask: { purpose: "agent", messages: [...messages], tools, estimate, max_output_tokens } };
}

function compact(context: Context, compactor: Compactor): Move {
  const { round, summaryRoom, meter } = context;
  const next = compactor.compact({ ...round, room: summaryRoom, count: meter.count });
  if (next === "failed" || round.overflows >= MOST_OVERFLOWS) return { exit: "compaction_failed" };
  if (!("prompt" in next)) return record(context, next);
  const request = pose(context, next) ?? pose(context, { ...next, schema: undefined });
  return request ? { ask: request } : trim(context);
}

function record(context: Context, summary: Summary): Move {
  const { base, tokenLimits, meter, recent } = context;
  const fullest = base + (tokenLimits.threshold - base) * FULLEST_START;
  let kept = summary.text === "" ? 0 : Math.min(KEPT_ACTIONS, recent.length);
  while (kept > 0 && meter.estimate(context.summarised(summary.text, kept)) > fullest) kept--;
  return { record: { type: "compaction", rejections: [], fallback: false, stale: [], revived: [], ...summary, kept } };
}

/**
 * Asks the question after as much of the history as fits, and tells of the rest in short.
 * Undefined only where the question does not fit after the task alone.
 */
function pose(context: Context, question: Question): ModelRequest | undefined {
  const { messages, head, meter, tokenLimits, tools, round } = context;
  const { schema, detail = "" } = question;
  const schemaTokens = schema ? Math.ceil(meter.count(JSON.stringify(schema)) * meter.ratio) : 0;
  const request = (end: number, ...parts: string[]) => {
    const asked = [...messages.slice(0, end), { role: "user" as const, text: parts.filter(Boolean).join("\n\n") }];
    const estimate = meter.estimate(asked) + schemaTokens;
    const max_output_tokens = Math.min(tokenLimits.output, tokenLimits.room(estimate));
    return { purpose: "compaction" as const, messages: asked, tools, schema, estimate, max_output_tokens };
  };
  // A reply that was cut off gets more room the next time, at the history's expense.
  const wanted = COMPACTION_OUTPUT * 2 ** round.replies.filter((reply) => reply.cut_off).length;
  const spareAt = (end: number) => {
    const spare = tokenLimits.room(request(end, question.prompt).estimate) - Math.min(wanted, tokenLimits.output);
    return Math.floor((spare * 0.95) / meter.ratio) - 20;
  };
  const needed = (end: number) => Math.min(DETAIL_TOKENS, detail.length) + (end < messages.length ? DIGEST_TOKENS : 0);
  const end = cuts(context).find((cut) => spareAt(cut) >= needed(cut)) ?? head.length;
  const spare = spareAt(end);
  const shownDetail = clipTokens(detail, end < messages.length ? spare / 2 : spare, meter.count);
  const left = Math.min(spare - meter.count(shownDetail), round.overflows > 0 ? DIGEST_TOKENS : Infinity);
  const work = digest(context, messages.slice(end), left);
  const fitted = request(end, work && prompt("recent", { work }), question.prompt, shownDetail);
  return tokenLimits.fits(fitted.estimate, COMPACTION_OUTPUT) ? fitted : undefined;
}

/** Where the history may end, latest first. After an overflow that is before the last step, then before half of them. */
function cuts({ messages, round }: Context): number[] {
  const steps = messages.flatMap((message, index) => (message.role === "assistant" ? index : []));
  const skipped = round.overflows < 2 ? round.overflows : 2 + Math.floor(steps.length / 2);
  return [messages.length, ...steps.reverse()].slice(skipped);
}

/** Each trim halves the history at least, so that it ends with the task alone if nothing else fits. */
function trim(context: Context): Move {
  const { messages, head, tokenLimits, base, meter, estimate } = context;
  // With no room for any history, the agent would take its first step over and over.
  if (!tokenLimits.lowered && !tokenLimits.fits(base + DIGEST_TOKENS, COMPACTION_OUTPUT))
    return { exit: "context_overflow" };
  const room = Math.min(tokenLimits.room(base) - COMPACTION_OUTPUT, estimate - base) / 2 / meter.ratio;
  return { record: { type: "trim", text: digest(context, messages.slice(head.length), room - 100) } };
}

/** Messages as plain text within `tokens`. Each gets an equal share; if that is too little, the outputs go first. */
function digest({ meter }: Context, messages: readonly Message[], tokens: number): string {
  const write = (chosen: readonly Message[], share: number) =>
    chosen.map((message) => tellMessage(message, Math.max(SMALLEST_SHARE, share))).join("\n");
  for (let share = (tokens * 4) / messages.length; share >= SMALLEST_SHARE && share < Infinity; share *= 0.7) {
    const text = write(messages, share);
    if (meter.count(text) <= tokens) return text;
  }
  const said = messages.filter((message) => message.role !== "tool");
  return clipTokens(write(said, (tokens * 2) / said.length), tokens, meter.count);
}

function tellMessage(message: Message, characters: number): string {
  if (message.role === "user") return message.text;
  if (message.role !== "assistant") return clipCharacters(message.text, characters);
  return clipCharacters([message.reply.text, ...message.reply.tool_calls.map(tell)].join("\n").trim(), characters);
}
