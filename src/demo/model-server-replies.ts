import type { ToolCall, Usage } from "../formats/calls.ts";
import { sha256 } from "../formats/hash.ts";
import { parseJson } from "../formats/json.ts";
import type { ApiName } from "../formats/model.ts";

export interface Completion {
  id: string;
  model: string;
  text: string;
  reasoning: string;
  tool_calls: (ToolCall & { custom?: boolean })[];
  cut_off: boolean;
  /** In place of the API's own word for how the reply ended. */
  finish?: string | null;
  usage: Usage | null;
  /** The most characters in one event of a stream. */
  fragment: number;
}

/** A reply in one API's terms: whole, and as the events of a stream. */
export interface Written {
  whole: object;
  events(): (object | "[DONE]")[];
}

export const WRITERS: Record<ApiName, (completion: Completion) => Written> = { chat, responses, messages };

export function signatureOf(thinking: string): string {
  return sha256(`signed ${thinking}`);
}

function fragments(text: string, size: number): string[] {
  return text.match(new RegExp(`[^]{1,${size}}`, "gu")) ?? [];
}

function finishOf({ finish, cut_off, tool_calls }: Completion, words: [cut: string, called: string, said: string]) {
  if (finish !== undefined) return finish;
  if (cut_off) return words[0];
  return tool_calls.length > 0 ? words[1] : words[2];
}

function chat(reply: Completion): Written {
  const { model, usage, fragment } = reply;
  const calls = reply.tool_calls.map(({ id, custom: _, ...call }) => ({ id, type: "function", function: call }));
  const message = {
    role: "assistant",
    content: reply.text || null,
    reasoning_content: reply.reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  const finish_reason = finishOf(reply, ["length", "tool_calls", "stop"]);
  const head = { id: `chatcmpl-${reply.id}`, object: "chat.completion", created: 0, model };
  const counts = usage && {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    total_tokens: usage.input + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cached_input, cache_write_tokens: usage.cache_write },
    completion_tokens_details: { reasoning_tokens: usage.reasoning },
  };
  const chunk = (fields: object) => ({ ...head, object: "chat.completion.chunk", ...fields });
  const delta = (part: object, reason: string | null = null) =>
    chunk({ choices: [{ index: 0, delta: part, finish_reason: reason }] });
  return {
    whole: { ...head, choices: [{ index: 0, message, finish_reason }], usage: counts },
    events: () => [
      delta({ role: "assistant", content: "" }),
      ...fragments(reply.reasoning, fragment).map((reasoning_content) => delta({ reasoning_content })),
      ...fragments(reply.text, fragment).map((content) => delta({ content })),
      ...calls.flatMap((call, index) => [
        delta({ tool_calls: [{ index, ...call, function: { ...call.function, arguments: "" } }] }),
        ...fragments(call.function.arguments, fragment).map((part) =>
          delta({ tool_calls: [{ index, function: { arguments: part } }] }),
        ),
      ]),
      delta({}, finish_reason),
      ...(counts ? [chunk({ choices: [], usage: counts })] : []),
      "[DONE]",
    ],
  };
}

function responses(reply: Completion): Written {
  const { id, model, usage, text } = reply;
  const deltas = (name: string, whole: string) =>
    fragments(whole, reply.fragment).map((delta) => ({ type: `response.${name}.delta`, content_index: 0, delta }));
  const part = { type: "output_text", text, annotations: [] };
  const encrypted_content = Buffer.from(reply.reasoning).toString("base64");
  const thought = {
    item: { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content },
    empty: {},
    inner: () => [],
  };
  const said = {
    item: { type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content: [part] },
    empty: { status: "in_progress", content: [] },
    inner: () => [
      { type: "response.content_part.added", content_index: 0, part: { ...part, text: "" } },
      ...deltas("output_text", text),
      { type: "response.output_text.done", content_index: 0, text },
      { type: "response.content_part.done", content_index: 0, part },
    ],
  };
  const called = reply.tool_calls.map(({ id: call_id, name, custom, arguments: input }) => {
    const [type, field] = custom ? ["custom_tool_call", "input"] : ["function_call", "arguments"];
    const item = { type, id: `fc_${call_id}`, call_id, name, [field]: input };
    const done = { type: `response.${type}_${field}.done`, [field]: input };
    return { item, empty: { [field]: "" }, inner: () => [...deltas(`${type}_${field}`, input), done] };
  });
  const outputs = [...(reply.reasoning ? [thought] : []), ...(text ? [said] : []), ...called];
  const reason = finishOf(reply, ["max_output_tokens", "completed", "completed"]);
  const status = reason === "completed" || reason === null ? reason : "incomplete";
  const whole = {
    id: `resp_${id}`,
    object: "response",
    created_at: 0,
    model,
    status,
    incomplete_details: status === "incomplete" ? { reason } : null,
    output: outputs.map(({ item }) => item),
    usage: usage && {
      input_tokens: usage.input,
      output_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      input_tokens_details: { cached_tokens: usage.cached_input, cache_write_tokens: usage.cache_write },
      output_tokens_details: { reasoning_tokens: usage.reasoning },
    },
  };
  const events = () => [
    { type: "response.created", response: { ...whole, status: "in_progress", output: [], usage: null } },
    ...outputs.flatMap(({ item, empty, inner }, output_index) => [
      { type: "response.output_item.added", output_index, item: { ...item, ...empty } },
      ...inner().map((event) => ({ ...event, item_id: item.id, output_index })),
      { type: "response.output_item.done", output_index, item },
    ]),
    { type: `response.${status ?? "completed"}`, response: whole },
  ];
  return { whole, events: () => events().map((event, sequence_number) => ({ ...event, sequence_number })) };
}

function messages(reply: Completion): Written {
  const { usage, text, reasoning: thinking } = reply;
  const deltas = (type: string, field: string, whole: string) =>
    fragments(whole, reply.fragment).map((part) => ({ type, [field]: part }));
  const signature = signatureOf(thinking);
  const thought = {
    block: { type: "thinking", thinking, signature },
    empty: { thinking: "", signature: "" },
    inner: () => [...deltas("thinking_delta", "thinking", thinking), { type: "signature_delta", signature }],
  };
  const said = { block: { type: "text", text }, empty: { text: "" }, inner: () => deltas("text_delta", "text", text) };
  const called = reply.tool_calls.map(({ id, name, arguments: input }) => ({
    block: { type: "tool_use", id, name, input: parseJson(input) ?? input },
    empty: { input: {} },
    inner: () => deltas("input_json_delta", "partial_json", input),
  }));
  const blocks = [...(thinking ? [thought] : []), ...(text ? [said] : []), ...called];
  const stop = { stop_reason: finishOf(reply, ["max_tokens", "tool_use", "end_turn"]), stop_sequence: null };
  const head = { id: `msg_${reply.id}`, type: "message", role: "assistant", model: reply.model };
  const read = usage && {
    input_tokens: usage.input - usage.cached_input - usage.cache_write,
    cache_read_input_tokens: usage.cached_input,
    cache_creation_input_tokens: usage.cache_write,
  };
  const written = usage && { output_tokens: usage.output, output_tokens_details: { thinking_tokens: usage.reasoning } };
  const started = { ...head, content: [], stop_reason: null, usage: read && { ...read, output_tokens: 1 } };
  return {
    whole: { ...head, content: blocks.map(({ block }) => block), ...stop, usage: usage && { ...read, ...written } },
    events: () => [
      { type: "message_start", message: started },
      ...blocks.flatMap(({ block, empty, inner }, index) => [
        { type: "content_block_start", index, content_block: { ...block, ...empty } },
        ...inner().map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: stop, usage: written },
      { type: "message_stop" },
    ],
  };
}

/** Server-sent events. OpenAI's Responses and Anthropic name each one; Chat does not. */
export function framesOf(events: (object | "[DONE]")[]): string[] {
  return events.map((event) => {
    if (typeof event === "string") return `data: ${event}\n\n`;
    return `${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
  });
}
