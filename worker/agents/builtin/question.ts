import type { NeutralRequest } from "../../model/api.ts";
import type { Context } from "./context.ts";
import { DIGEST_TOKENS, digest } from "./digest.ts";
import type { Question } from "./strategies/strategy.ts";
import { COMPACTION_OUTPUT } from "./token-limits.ts";

/** Texts that are counted apart can take more once they are joined, and an estimate adds its own reserve to them. */
const USABLE_SHARE = 0.95;
/** The heading of a digest, and the blank lines between the parts of a question. */
const JOINING_TOKENS = 20;
/** Steps are left out to make room for this much of a question's detail, and no more. */
const SHORTEST_DETAIL_TOKENS = 300;

/**
 * A request that asks a strategy's question after as much of the history as fits, with a digest of the rest.
 * Undefined only where the question does not fit after the task alone.
 */
export function fitQuestion(context: Context, question: Question): NeutralRequest | undefined {
  const { messages, head, tokenLimits, compactor } = context;
  const { clip, count, prompt } = context.kit.helpers;
  const end = endsToTry(context).find((end) => leavesEnough(context, question, end)) ?? head.length;
  const leftOut = messages.slice(end);

  const spare = spareTokens(context, question, end);
  const detail = clip(question.detail ?? "", leftOut.length > 0 ? spare / 2 : spare);
  // After an overflow the estimate is in doubt, so the digest does not fill what seems to be spare.
  const digestTokens = Math.min(spare - count(detail), compactor.overflows > 0 ? DIGEST_TOKENS : Infinity);
  const work = digest(leftOut, digestTokens, count);
  const text = [work && prompt("recent", { work }), question.ask, detail].filter(Boolean).join("\n\n");

  const request = requestFor(context, text, end);
  return tokenLimits.fits(request.estimate, COMPACTION_OUTPUT) ? request : undefined;
}

/** Where the history may be cut, longest first. One overflow leaves out the last step, and a second half of them. */
function endsToTry({ messages, compactor: { overflows } }: Context): number[] {
  const steps = messages.flatMap((message, index) => (message.role === "assistant" ? index : []));
  const skipped = overflows < 2 ? overflows : 2 + Math.floor(steps.length / 2);
  return [messages.length, ...steps.reverse()].slice(skipped);
}

/** Whether the first `end` messages leave room for some of the question's detail, and for a digest of the others. */
function leavesEnough(context: Context, question: Question, end: number): boolean {
  const forDetail = Math.min(SHORTEST_DETAIL_TOKENS, question.detail?.length ?? 0);
  const forDigest = end < context.messages.length ? DIGEST_TOKENS : 0;
  return spareTokens(context, question, end) >= forDetail + forDigest;
}

/** By our count, what is left beside the first `end` messages, the bare question and its reply. */
function spareTokens(context: Context, question: Question, end: number): number {
  const { tokenLimits, meter, compactor } = context;
  // Each reply that was cut off doubles the room for the next, at the history's expense.
  const cutOffs = compactor.replies.filter((reply) => reply.cut_off).length;
  const reply = Math.min(COMPACTION_OUTPUT * 2 ** cutOffs, tokenLimits.output);
  const spare = tokenLimits.room(requestFor(context, question.ask, end).estimate) - reply;
  return Math.floor((spare * USABLE_SHARE) / meter.ratio) - JOINING_TOKENS;
}

function requestFor({ messages, meter, tokenLimits, tools }: Context, ask: string, end: number): NeutralRequest {
  const asked = [...messages.slice(0, end), { role: "user" as const, text: ask }];
  const estimate = meter.estimate(asked);
  const max_output_tokens = Math.min(tokenLimits.output, tokenLimits.room(estimate));
  return { purpose: "compaction", messages: asked, tools, estimate, max_output_tokens };
}
