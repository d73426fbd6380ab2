import { z } from "zod";
import {
  type Body,
  CACHE_MARK,
  cachePoints,
  type Decoded,
  type Encoding,
  forbidsTools,
  type Message,
  type ModelApi,
  type NeutralRequest,
} from "./api.ts";
import { assembleChat } from "./chat-stream.ts";
import { servedOf, usageOf } from "./usage.ts";

/** OpenAI's Chat Completions, as the compatible servers speak it. */
export const chat: ModelApi = {
  planned: ({ name, reasoning_effort, temperature }) => ({
    model: name,
    reasoning_effort: reasoning_effort ?? undefined,
    temperature: temperature ?? undefined,
  }),
  // OpenAI refuses the older name, and some others ignore the newer one, which would leave the output uncapped.
  capKey: ({ provider }, unsupported) =>
    (provider === "openai") !== unsupported.has("output_cap_name") ? "max_completion_tokens" : "max_tokens",
  encode,
  assemble: assembleChat,
  decode,
};

const text = z.string().nullish();
const anything = z.unknown().optional();

const Choice = z.object({
  finish_reason: text,
  message: z.object({
    content: z.union([text, z.array(z.object({ text }))]),
    refusal: text,
    reasoning: text,
    reasoning_content: text,
    reasoning_details: anything,
    thinking_blocks: anything,
    tool_calls: z
      .array(
        z.object({
          id: text,
          function: z.object({ name: text, arguments: anything }).nullish(),
          custom: z.object({ name: text, input: text }).nullish(),
          extra_content: anything,
        }),
      )
      .nullish(),
  }),
});
const Completion = z.object({ choices: z.tuple([Choice], z.unknown()), usage: anything });

interface ChatReplay {
  /** The field in which the reasoning came. DeepSeek wants it back even when it is empty. */
  field?: "reasoning" | "reasoning_content";
  /** Signed reasoning, from OpenRouter and from LiteLLM. */
  reasoning_details?: unknown;
  thinking_blocks?: unknown;
  /** Gemini's thought signatures, by tool call. */
  extra_content?: unknown[];
}

/** Stands between a tool's result and a user's message, for the servers that refuse one after the other. */
const BRIDGE = { role: "assistant", content: "Done." };

function encode(request: NeutralRequest, settings: Encoding): Body {
  const { unsupported } = settings;
  const points = cachePoints(request, settings);
  const messages = request.messages.flatMap((message, index) => {
    const bridged = unsupported.has("user_after_tool") && isUserAfterTool(message, index, request.messages);
    const content = (words: string) =>
      points.size === 0
        ? words
        : [{ type: "text", text: words, cache_control: points.has(index) ? CACHE_MARK : undefined }];
    return [...(bridged ? [BRIDGE] : []), write(message, content)];
  });
  return {
    prompt_cache_key: unsupported.has("prompt_cache_key") ? undefined : settings.cache_key,
    tool_choice: forbidsTools(request, settings) ? "none" : undefined,
    tools: request.tools.map((tool) => ({ type: "function", function: tool })),
    messages,
  };
}

export function isUserAfterTool({ role }: { role: string }, index: number, all: readonly { role: string }[]): boolean {
  return role === "user" && all[index - 1]?.role === "tool";
}

function write(message: Message, content: (words: string) => unknown): Body {
  if (message.role === "tool") return { role: "tool", tool_call_id: message.tool_call, content: content(message.text) };
  if (message.role !== "assistant") return { role: message.role, content: content(message.text) };
  const { reply } = message;
  const { field, extra_content, ...signed } = (reply.replay ?? {}) as ChatReplay;
  const calls = reply.tool_calls.map((call, index) => ({
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: call.arguments },
    extra_content: extra_content?.[index] ?? undefined,
  }));
  const reasoning = { ...(field && { [field]: reply.reasoning }), ...signed };
  const tool_calls = calls.length > 0 ? calls : undefined;
  return { role: "assistant", content: reply.text || null, ...reasoning, tool_calls };
}

function decode(whole: unknown): Decoded {
  const { choices, usage } = Completion.parse(whole);
  const [{ message, finish_reason }] = choices;
  const { content } = message;
  const calls = message.tool_calls ?? [];
  const field = (["reasoning_content", "reasoning"] as const).find((name) => typeof message[name] === "string");
  const replay: ChatReplay = {
    field,
    reasoning_details: message.reasoning_details ?? undefined,
    thinking_blocks: message.thinking_blocks ?? undefined,
    extra_content: calls.some((call) => call.extra_content) ? calls.map((call) => call.extra_content) : undefined,
  };
  return {
    reply: {
      text: (Array.isArray(content) ? content.map((part) => part.text).join("") : content) || (message.refusal ?? ""),
      reasoning: (field && message[field]) ?? "",
      tool_calls: calls.map((call) => {
        const input = call.custom?.input ?? call.function?.arguments;
        return {
          id: call.id ?? "",
          name: (call.custom ?? call.function)?.name ?? "",
          arguments: typeof input === "string" ? input : JSON.stringify(input ?? {}),
        };
      }),
      replay: Object.values(replay).some(Boolean) ? replay : undefined,
    },
    finish: finish_reason ?? "",
    usage: usageOf(usage),
    served: servedOf(whole),
  };
}
