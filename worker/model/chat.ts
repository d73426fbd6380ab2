import type { ChatCompletion, ChatCompletionMessageParam } from "openai/resources/chat/completions";
import { z } from "zod";
import { type Answer, type Message, type ModelRequest, type Prepared, type Settings, usageOf } from "./request.ts";

const text = z.string().nullish();
/** How OpenRouter, vLLM and DeepSeek say that they broke a reply off, which is not the model's doing. */
const BROKEN_OFF = ["error", "abort", "insufficient_system_resource"];

/** The reply, with what the compatible servers add to it. */
const Choice = z.object({
  finish_reason: text.refine((reason) => !BROKEN_OFF.includes(reason ?? ""), "the server broke it off"),
  message: z.object({
    content: z.union([text, z.array(z.object({ text }))]),
    refusal: text,
    reasoning: text,
    reasoning_content: text,
    reasoning_details: z.unknown().optional(),
    tool_calls: z
      .array(
        z.object({
          id: text,
          function: z.object({ name: text, arguments: z.unknown().optional() }),
          extra_content: z.unknown().optional(),
        }),
      )
      .nullish(),
  }),
});

interface Replay {
  /** The field in which the reasoning came. DeepSeek wants it back even when it is empty. */
  field?: "reasoning" | "reasoning_content";
  reasoning_details?: unknown;
  /** Gemini's thought signatures, by tool call. */
  extra_content?: unknown[];
}

export function prepareChat(request: ModelRequest, settings: Settings): Prepared {
  const { unsupported } = settings;
  const schema = unsupported.has("schema") ? undefined : request.schema;
  // OpenAI refuses the older name, and some others ignore the newer one, which would leave the output uncapped.
  const newerName = (settings.provider === "openai") !== unsupported.has("output_cap_name");
  const body = {
    model: settings.name,
    [newerName ? "max_completion_tokens" : "max_tokens"]: request.max_output_tokens,
    reasoning_effort: (settings.reasoning_effort ?? undefined) as "medium" | undefined,
    temperature: settings.temperature ?? undefined,
    prompt_cache_key: unsupported.has("prompt_cache_key") ? undefined : settings.cache_key,
    response_format: schema && { type: "json_schema" as const, json_schema: { ...schema, strict: true } },
    tool_choice: request.purpose === "compaction" ? ("none" as const) : undefined,
    tools: request.tools.map((tool) => ({ type: "function" as const, function: tool })),
    messages: request.messages.map(write),
  };
  return { body, send: async (client, signal) => read(await client.chat.completions.create(body, { signal })) };
}

function write(message: Message): ChatCompletionMessageParam {
  if (message.role === "tool") return { role: "tool", tool_call_id: message.tool_call, content: message.text };
  if (message.role !== "assistant") return { role: message.role, content: message.text };
  const { reply } = message;
  const { field, reasoning_details, extra_content } = (reply.replay ?? {}) as Replay;
  const calls = reply.tool_calls.map((call, index) => ({
    id: call.id,
    type: "function" as const,
    function: { name: call.name, arguments: call.arguments },
    extra_content: extra_content?.[index] ?? undefined,
  }));
  const reasoning = { ...(field && { [field]: reply.reasoning }), reasoning_details };
  const tool_calls = calls.length > 0 ? calls : undefined;
  return { role: "assistant", content: reply.text || null, ...reasoning, tool_calls };
}

function read({ choices, usage }: ChatCompletion): Answer {
  const { message, finish_reason } = Choice.parse(choices?.[0]);
  const { content, reasoning_details } = message;
  const calls = message.tool_calls ?? [];
  const field = (["reasoning_content", "reasoning"] as const).find((name) => typeof message[name] === "string");
  const signed = calls.some((call) => call.extra_content);
  const extra_content = signed ? calls.map((call) => call.extra_content) : undefined;
  const written = usage?.completion_tokens;
  return {
    reply: {
      text: (Array.isArray(content) ? content.map((part) => part.text).join("") : content) || (message.refusal ?? ""),
      reasoning: (field && message[field]) ?? "",
      tool_calls: calls.map(({ id, function: call }, index) => ({
        id: id || `call_${index}`,
        name: call.name ?? "",
        arguments: (typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments)) || "{}",
      })),
      cut_off: finish_reason === "length",
      replay: field || reasoning_details || signed ? { field, reasoning_details, extra_content } : undefined,
    },
    usage: usageOf({
      input: usage?.prompt_tokens,
      cached_input: usage?.prompt_tokens_details?.cached_tokens,
      cache_write: usage?.prompt_tokens_details?.cache_write_tokens,
      // Some servers bill reasoning that only their total shows.
      output: written && Math.max(written, (usage.total_tokens ?? 0) - usage.prompt_tokens),
      reasoning: usage?.completion_tokens_details?.reasoning_tokens,
    }),
  };
}
