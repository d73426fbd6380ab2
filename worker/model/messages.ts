import type {
  Message as AnthropicMessage,
  ContentBlock,
  ContentBlockParam,
  MessageParam,
  RawMessageStreamEvent,
} from "@anthropic-ai/sdk/resources/messages/messages";
import type { Reply } from "../../src/formats/calls.ts";
import { parseJson } from "../../src/formats/json.ts";
import {
  type Assembler,
  type Body,
  CACHE_MARK,
  cachePoints,
  type Decoded,
  type Encoding,
  forbidsTools,
  type Message,
  type ModelApi,
  type NeutralRequest,
  ReplyAndFinish,
} from "./api.ts";
import { servedOf, usageOf } from "./usage.ts";

/** Anthropic's Messages API. */
export const messages: ModelApi = {
  planned: ({ name, reasoning_effort: effort, temperature }) => ({
    model: name,
    temperature: temperature ?? undefined,
    ...(effort === "none" && { thinking: { type: "disabled" } }),
    ...(effort && effort !== "none" && { thinking: { type: "adaptive" }, output_config: { effort } }),
  }),
  capKey: () => "max_tokens",
  encode,
  assemble,
  decode,
};

/** A reply's blocks in order, without the text, thinking and calls that the reply already holds. */
type MessagesReplay = (
  | { type: "text"; length: number }
  | { type: "thinking"; length: number; signature: string }
  | { type: "redacted_thinking"; data: string }
  | { type: "tool_use" }
)[];

function encode(request: NeutralRequest, settings: Encoding): Body {
  const points = cachePoints(request, { ...settings, claude: true });
  const system: ContentBlockParam[] = [];
  const turns: (MessageParam & { content: ContentBlockParam[] })[] = [];
  for (const [index, message] of request.messages.entries()) {
    const blocks = write(message, points.has(index) ? CACHE_MARK : undefined);
    const role = message.role === "assistant" ? "assistant" : "user";
    const last = turns.at(-1);
    if (message.role === "system") system.push(...blocks);
    else if (last?.role === role) last.content.push(...blocks);
    else turns.push({ role, content: blocks });
  }
  return {
    tool_choice: forbidsTools(request, settings) ? { type: "none" } : undefined,
    tools: request.tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
    system: system.length > 0 ? system : undefined,
    messages: turns,
  };
}

function write(message: Message, cache_control: typeof CACHE_MARK | undefined): ContentBlockParam[] {
  if (message.role === "assistant") return writeReply(message.reply);
  // Claude refuses text that is blank, or that holds half of a character.
  const text = message.text.trim() ? message.text.replace(/\p{Surrogate}/gu, "\uFFFD") : "...";
  if (message.role === "tool")
    return [{ type: "tool_result", tool_use_id: message.tool_call, content: text, cache_control }];
  return [{ type: "text", text, cache_control }];
}

/** Signed blocks must go back unchanged, and in their places. */
function writeReply(reply: Reply): ContentBlockParam[] {
  const plain: MessagesReplay = [
    { type: "text", length: reply.text.length },
    ...reply.tool_calls.map(() => ({ type: "tool_use" as const })),
  ];
  const calls = reply.tool_calls.values();
  const [takeText, takeThinking] = [taker(reply.text), taker(reply.reasoning)];
  return ((reply.replay as MessagesReplay | undefined) ?? plain).flatMap((block): ContentBlockParam[] => {
    if (block.type === "redacted_thinking") return [block];
    if (block.type === "thinking")
      return [{ type: "thinking", thinking: takeThinking(block.length), signature: block.signature }];
    if (block.type === "text") {
      const text = takeText(block.length);
      return text.trim() ? [{ type: "text", text }] : [];
    }
    const call = calls.next().value;
    return call ? [{ type: "tool_use", id: call.id, name: call.name, input: JSON.parse(call.arguments) }] : [];
  });
}

function taker(text: string): (length: number) => string {
  let end = 0;
  return (length) => {
    end += length;
    return text.slice(end - length, end);
  };
}

function assemble(): Assembler {
  let message: Partial<AnthropicMessage> = {};
  let hasEnding = false;
  const blocks = new Map<number, Body>();
  const inputs = new Map<Body, string>();
  return {
    add(data) {
      const event = data as RawMessageStreamEvent;
      if (event.type === "message_start") message = event.message;
      if (event.type === "content_block_start") blocks.set(event.index, { ...event.content_block });
      if (event.type === "content_block_delta") {
        const block = blocks.get(event.index);
        const { delta } = event;
        if (!block) throw new Error("a fragment came before its block");
        if (delta.type === "text_delta") block.text = (block.text ?? "") + delta.text;
        if (delta.type === "thinking_delta") block.thinking = (block.thinking ?? "") + delta.thinking;
        if (delta.type === "signature_delta") block.signature = delta.signature;
        if (delta.type === "input_json_delta") inputs.set(block, (inputs.get(block) ?? "") + delta.partial_json);
      }
      if (event.type === "message_delta") {
        hasEnding = true;
        // These counts are totals. One that is null, or a gateway's 0 for the input, leaves the first one standing.
        const counts = Object.entries(event.usage ?? {}).filter(([key, count]) => count || key === "output_tokens");
        const usage = event.usage && { ...message.usage, ...Object.fromEntries(counts) };
        message = { ...message, ...event.delta, usage: usage as AnthropicMessage["usage"] };
      }
      return event.type === "message_stop";
    },
    whole(closed) {
      // An input that is not JSON stays text, so that it is seen as the malformed call that it is.
      for (const [block, input] of inputs) if (input) block.input = parseJson(input) ?? input;
      return closed && hasEnding ? { ...message, content: [...blocks.values()] } : undefined;
    },
  };
}

function decode(whole: unknown): Decoded {
  const { content, stop_reason, usage } = whole as AnthropicMessage;
  const reply: Decoded["reply"] = { text: "", reasoning: "", tool_calls: [] };
  const replay = content.flatMap((block: ContentBlock): MessagesReplay => {
    if (block.type === "text") {
      reply.text += block.text;
      return [{ type: "text", length: block.text.length }];
    }
    if (block.type === "thinking") {
      reply.reasoning += block.thinking;
      return [{ type: "thinking", length: block.thinking.length, signature: block.signature ?? "" }];
    }
    if (block.type === "redacted_thinking") return [{ type: block.type, data: block.data }];
    if (block.type !== "tool_use") return [];
    const input = typeof block.input === "string" ? block.input : JSON.stringify(block.input ?? {});
    reply.tool_calls.push({ id: block.id ?? "", name: block.name ?? "", arguments: input });
    return [{ type: "tool_use" }];
  });
  return {
    ...ReplyAndFinish.parse({ reply: { ...reply, replay }, finish: stop_reason ?? "" }),
    usage: usageOf(usage, { cacheApart: true }),
    served: servedOf(whole),
  };
}
