import type { Question, Round, Strategy, Summary } from "./strategy.ts";

const TRIES = 3;
const MOST_WORDS = 1500;

/** The model writes a note that replaces the history. */
export const handoff: Strategy = { compact: writeHandoff };

export function writeHandoff({
  replies,
  overflows,
  room,
  prompt,
}: Pick<Round, "replies" | "overflows" | "room" | "prompt">): Question | Summary<never> | "failed" {
  const rejections = replies.flatMap((reply) => reply.problem ?? []);
  const note = replies.find((reply) => !reply.problem);
  if (note) return { summary: note.text.trim(), notes: { method: "handoff", rejections } };
  if (replies.length + overflows >= TRIES) return "failed";
  // Models overshoot, so a word is reckoned at four tokens. Each note that was cut off halves the next.
  const cutOffs = replies.filter((reply) => reply.cut_off).length;
  const words = Math.min(MOST_WORDS, room / 4) / 2 ** cutOffs;
  return { ask: prompt("handoff", { words: Math.ceil(words / 50) * 50 }) };
}
