import type { ToolCall } from "../../../src/formats/calls.ts";
import type { Message } from "../../model/api.ts";
import type { Step } from "./strategies/strategy.ts";

// A strategy sees the history as steps, so that it cannot part a tool call from its output.

export type ReplyMessage = Extract<Message, { role: "assistant" }> & { step: number };
export type OutputMessage = Extract<Message, { role: "tool" }> & { action: number };
export type ContextMessage = ReplyMessage | OutputMessage | Extract<Message, { role: "system" | "user" }>;

export function stepsOf(messages: readonly ContextMessage[]): Step[] {
  return byStep(messages).map(([{ step, reply }, ...rest]) => ({
    id: step,
    text: reply.text,
    calls: outputsIn(rest).map(({ action, text }, index) => {
      const call = reply.tool_calls[index] as ToolCall;
      return { action, tool: call.name, arguments: call.arguments, output: text };
    }),
  }));
}

/** The messages of the `kept` steps. One that is unchanged stays the same object, and so keeps its measured size. */
export function messagesOf(kept: readonly Step[], messages: readonly ContextMessage[]): ContextMessage[] {
  const ids = new Set(kept.map(({ id }) => id));
  const outputs = new Map(kept.flatMap(({ calls }) => calls.map(({ action, output }) => [action, output])));
  return byStep(messages)
    .filter(([{ step }]) => ids.has(step))
    .flat()
    .map((message) => {
      if (message.role !== "tool") return message;
      const text = outputs.get(message.action) || NO_OUTPUT;
      return text === message.text ? message : { ...message, text };
    });
}

export function outputsIn(messages: readonly ContextMessage[]): OutputMessage[] {
  return messages.filter((message) => message.role === "tool");
}

/** Some servers refuse an empty message. */
export const NO_OUTPUT = "[no output]";

export function describeCall(call: ToolCall | undefined): string {
  return `> ${call?.name} ${call?.arguments}`;
}

/** Each reply with what answered it. What comes before the first reply is left out. */
function byStep(messages: readonly ContextMessage[]): [ReplyMessage, ...ContextMessage[]][] {
  const steps: [ReplyMessage, ...ContextMessage[]][] = [];
  for (const message of messages) {
    if (message.role === "assistant") steps.push([message]);
    else steps.at(-1)?.push(message);
  }
  return steps;
}
