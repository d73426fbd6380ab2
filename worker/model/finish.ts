import type { EventOf } from "../../src/formats/journal.ts";
import { parseJson } from "../../src/formats/json.ts";
import type { Decoded } from "./api.ts";
import { BAD_TOOL_CALL, type CallFailure, FILTER, OVERFLOW } from "./failure.ts";

// A reply counts against the model only if the server really generated it, and ended it normally or at its cap.

const NORMAL = /^(stop|completed|end_turn|stop_sequence|eos(_token)?|tool_calls?|function_call|tool_use)$/i;
const AT_THE_CAP = /^(length|max_(output_|completion_)?tokens)$/i;
const BROKEN_OFF =
  /error|abort|fail|cancel|time.?out|insufficient|interrupt|unavailable|overload|disconnect|reset|queued|progress/i;

type Earlier = readonly EventOf<"call">[];

/** On Responses, llama.cpp calls a reply that ran into the cap `completed`, so the count is evidence too. */
export function isCutOff(decoded: Decoded, cap: number): boolean {
  return AT_THE_CAP.test(decoded.finish) || (decoded.usage?.output === cap && !hasWholeCalls(decoded));
}

export function isKnownFinish(finish: string): boolean {
  return NORMAL.test(finish) || AT_THE_CAP.test(finish);
}

/** Why a reply must not count against the model, if it must not. The `earlier` calls show the server's habits. */
export function flawOf(decoded: Decoded, earlier: Earlier, cap: number): CallFailure | undefined {
  const { finish, usage } = decoded;
  const kind = isKnownFinish(finish) ? kindIfNotGenerated(decoded, earlier) : kindIfNotEnded(decoded, earlier, cap);
  if (!kind) return undefined;
  const counted = usage?.input ? usage : undefined;
  const ending = finish ? `ended with the reason ${finish}` : "ended with no reason";
  const lack = isEmpty(decoded) ? "was empty" : !counted && "had no tokens counted";
  return {
    kind,
    hint: FILTER.test(finish) ? "filter" : undefined,
    status: 200,
    body: lack ? `The reply ${lack}, and ${ending}.` : `The reply ${ending}.`,
    possibly_billed: !counted && !(usage && isEmpty(decoded)),
    retry_after_ms: null,
    usage: counted,
  };
}

function kindIfNotGenerated(decoded: Decoded, earlier: Earlier): CallFailure["kind"] | undefined {
  const { usage } = decoded;
  if (usage?.output || hasWholeCalls(decoded)) return undefined;
  if (isEmpty(decoded)) return usage?.input ? "refusal" : "transient";
  // Text with no tokens counted is a gateway's notice or a broken stream, unless this server never counts tokens.
  const neverCounts = earlier.length > 0 ? earlier.every((call) => !call.usage) : usage === null;
  return usage?.input || neverCounts ? undefined : "transient";
}

function kindIfNotEnded(decoded: Decoded, earlier: Earlier, cap: number): CallFailure["kind"] | undefined {
  const { reply, finish } = decoded;
  if (OVERFLOW.test(finish)) return "overflow";
  if (BAD_TOOL_CALL.test(finish)) return "bad_tool_call";
  if (FILTER.test(finish)) return "refusal";
  if (BROKEN_OFF.test(finish)) return "transient";
  if ((decoded.usage?.output ?? 0) >= cap) return undefined;
  // Whole tool calls show that the model finished, whatever this server calls that.
  const hasEnded =
    reply.tool_calls.length > 0
      ? hasWholeCalls(decoded)
      : reply.text !== "" && earlier.length > 0 && earlier.every((call) => call.finish === finish);
  if (hasEnded) return undefined;
  return finish ? "refusal" : "transient";
}

function hasWholeCalls({ reply }: Decoded): boolean {
  return reply.tool_calls.length > 0 && reply.tool_calls.every((call) => parseJson(call.arguments) !== undefined);
}

function isEmpty({ reply }: Decoded): boolean {
  return !reply.text.trim() && !reply.reasoning && reply.tool_calls.length === 0;
}
