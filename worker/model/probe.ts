import { sinceRestart } from "../../src/formats/journal.ts";
import type { Message, NeutralRequest } from "./api.ts";
import { callFor } from "./encode.ts";
import type { CallFailure } from "./failure.ts";
import type { Caller, CallSender } from "./sender.ts";

/** A tiny request with the arm's settings and nothing of any task. A sound server answers it with one tool call. */
export function probeRequest(max_output_tokens: number): NeutralRequest {
  const parameters = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };
  return {
    purpose: "agent",
    messages: [
      { role: "system", text: "This is a test of the connection. Reply with one tool call." },
      { role: "user", text: "Call the tool bash with the command: echo ok" },
    ],
    tools: [{ name: "bash", description: "Run a shell command.", parameters }],
    estimate: 100,
    max_output_tokens,
  };
}

const CORRECTION: Message[] = [
  { role: "assistant", reply: { text: "echo ok", reasoning: "", tool_calls: [], cut_off: false } },
  { role: "user", text: "That was text. Call the tool." },
];

/** Sends the tiny request once, and gives its failure, if it has one. */
export async function probe(caller: Caller, sender: CallSender): Promise<CallFailure | undefined> {
  const request = probeRequest(caller.config.model.max_output_tokens);
  // The server may refuse the way in which we correct a malformed reply. Few trials show that, so the probe must.
  const isCorrected = sinceRestart(caller.journal.events).some(({ type }) => type === "malformed");
  const messages = [...request.messages, ...(isCorrected ? CORRECTION : [])];
  const attempt = await sender.attempt(callFor({ ...request, messages }, caller));
  if (attempt.failure) await sender.noteFailure(attempt);
  else await caller.journal.append({ type: "probe", ...attempt.tie, ...sender.billOf(attempt.decoded.usage) });
  return attempt.failure;
}
