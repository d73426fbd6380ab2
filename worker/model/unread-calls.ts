import { hasReadableCall } from "../../src/formats/evidence.ts";
import { type EventOf, eventsOf, sinceRestart } from "../../src/formats/journal.ts";
import { doubt } from "./refusals.ts";
import type { Caller } from "./sender.ts";

// A server with the wrong tool parser passes every tool call on as text. That is no fault of the model's, so a trial
// in which no call could be read is scored only where another trial of its arm has had one.

/** The trial's replies, where it has some and none of them held a tool call that could be read. */
function unreadReplies({ journal }: Caller): EventOf<"call">[] {
  const calls = eventsOf(sinceRestart(journal.events), "call").filter(({ purpose }) => purpose === "agent");
  return calls.some(({ reply }) => hasReadableCall(reply)) ? [] : calls;
}

/** Sets a trial aside before its `exit`, if neither it nor its arm has had a readable call. */
export async function checkToolCalls(caller: Caller): Promise<void> {
  const replies = unreadReplies(caller);
  const telling = replies.find(({ reply }) => reply.cut_off || CALL_AS_TEXT.test(reply.text)) ?? replies[0];
  if (!telling) return;
  if ((await caller.evidence()).readable_at !== null) return;
  await doubt(caller, `No reply in this arm has held a tool call that could be read. ${whyNoCall(telling)}`);
}

/** Restarts a trial that resumes from a run in which no call could be read, since the server may be mended now. */
export async function dropUnreadReplies(caller: Caller): Promise<void> {
  const last = unreadReplies(caller).at(-1);
  if (!last) return;
  const { since, readable_at } = await caller.evidence();
  if (last.at >= since || (readable_at ?? Infinity) < last.at) return;
  await caller.journal.append({ type: "restart", reason: "No tool call of the arm could be read in the earlier run." });
}

const CALL_AS_TEXT = /<[^>\s]{0,12}(tool.call|function|invoke|python_tag)|\[TOOL_CALLS\]|"name": ?"(bash|submit)"/i;
const LONGEST_SAMPLE = 200;

/** The likeliest cause of a reply with no readable tool call, and its fix. */
export function whyNoCall({ reply, unreadable }: Pick<EventOf<"call">, "reply" | "unreadable">): string {
  if (reply.cut_off) return "The reply was cut off at the output cap. Raise model.max_output_tokens.";
  const parser =
    "Check the server's tool-call parser and chat template (vLLM: --tool-call-parser; llama.cpp: --jinja).";
  if (unreadable !== undefined) return `The server could not parse the call. ${parser}\n${unreadable}`;
  const text =
    reply.text || reply.tool_calls.map((call) => `${call.name} ${call.arguments}`).join(" ") || reply.reasoning;
  const cause = CALL_AS_TEXT.test(reply.text + reply.reasoning)
    ? "The server left the call as text."
    : "The model may not be able to call tools.";
  return `${cause} ${parser}\nThe reply: ${text.replace(/\s+/g, " ").slice(0, LONGEST_SAMPLE)}`;
}
