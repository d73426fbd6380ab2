import type { Message } from "../../model/api.ts";
import { describeCall } from "./steps.ts";
import { type Count, clipCharacters, clipTokens } from "./strategies/clip.ts";

/** The smallest digest that is still of use. */
export const DIGEST_TOKENS = 300;
const CHARACTERS_A_TOKEN = 4;
/** In characters. A message that is cut shorter says nothing. */
const SMALLEST_SHARE = 200;
const SHRINK = 0.7;

/** Messages as plain text within `tokens`. Each gets an equal share; if that is too little, the outputs are left out. */
export function digest(messages: readonly Message[], tokens: number, count: Count): string {
  if (messages.length === 0) return "";
  const characters = tokens * CHARACTERS_A_TOKEN;
  for (let share = characters / messages.length; share >= SMALLEST_SHARE && share < Infinity; share *= SHRINK) {
    const text = describeAll(messages, share);
    if (count(text) <= tokens) return text;
  }
  const said = messages.filter((message) => message.role !== "tool");
  return clipTokens(describeAll(said, Math.max(SMALLEST_SHARE, characters / 2 / said.length)), tokens, count);
}

function describeAll(messages: readonly Message[], charactersEach: number): string {
  return messages.map((message) => describe(message, charactersEach)).join("\n");
}

/** An earlier summary is a user's message, and is kept whole. */
function describe(message: Message, characters: number): string {
  if (message.role === "user") return message.text;
  if (message.role !== "assistant") return clipCharacters(message.text, characters);
  const { text, tool_calls } = message.reply;
  return clipCharacters([text, ...tool_calls.map(describeCall)].join("\n").trim(), characters);
}
