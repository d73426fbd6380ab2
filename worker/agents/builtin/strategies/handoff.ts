import type { Reply } from "../../../../src/formats/calls.ts";
import { prompt } from "../../../prompts/prompts.ts";
import { clipTokens } from "./clip.ts";
import type { Question, Round, Strategy, Summary } from "./strategy.ts";

const TRIES = 3;
const MOST_WORDS = 1500;
/** Under `tool_choice: "none"`, llama.cpp and its like pass a tool call on as text, in the model's own markup. */
const RAW_TOOL_CALL = /^\s*(<[^>\s]{0,12}(tool.call|function|python_tag)|\[TOOL_CALLS\])/;

/** The model writes a note that replaces the history. */
export const handoff: Strategy = { start: () => ({ compact: writeHandoff }) };

export function writeHandoff({ replies, overflows, room, count }: Round): Question | Summary | "failed" {
  const rejections = replies.flatMap((reply) => faultOf(reply) ?? []);
  const note = replies.find((reply) => !faultOf(reply));
  if (note) return { method: "handoff", text: clipTokens(note.text.trim(), room, count), rejections };
  if (replies.length + overflows >= TRIES) return "failed";
  const cutOffs = replies.filter((reply) => reply.cut_off).length;
  return { prompt: prompt("handoff", { words: Math.ceil(Math.min(MOST_WORDS, room / 4) / 2 ** cutOffs / 50) * 50 }) };
}

/** Why a reply cannot serve as any kind of summary. */
export function faultOf(reply: Reply): string | undefined {
  if (reply.cut_off) return "The reply was cut off at the output limit.";
  if (reply.tool_calls.length > 0 || RAW_TOOL_CALL.test(reply.text)) return "The reply called a tool.";
  return reply.text.trim() === "" ? "The reply had no text." : undefined;
}
