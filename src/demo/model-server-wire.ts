import type { ToolCall, Usage } from "../formats/calls.ts";

export type Api = "responses" | "chat";

export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  tool_calls: ToolCall[];
}

/** A request, whichever API carried it. */
export interface Conversation {
  model: string;
  messages: Message[];
  /** The tools' names. */
  tools: string[];
  tool_choice: string;
  prompt_cache_key: string | null;
  max_output_tokens: number | null;
  /** The name of the JSON schema that the reply must follow. */
  schema: string | null;
  /** The text that the model would read: the tool definitions, then one piece for each item of the input. */
  pieces: string[];
}

export interface Completion {
  text: string;
  reasoning: string;
  tool_calls: ToolCall[];
  cut_off: boolean;
}

interface Item {
  type?: string;
  role?: string;
  content?: string | { text?: string }[] | null;
  reasoning_content?: string;
  encrypted_content?: string;
  tool_calls?: { id: string; function: Omit<ToolCall, "id"> }[];
  call_id?: string;
  name?: string;
  arguments?: string;
  output?: string;
}

interface Body {
  model: string;
  messages?: Item[];
  input?: Item[];
  tools?: { name?: string; function?: { name: string } }[];
  tool_choice?: string;
  prompt_cache_key?: string;
  max_output_tokens?: number;
  max_completion_tokens?: number;
  max_tokens?: number;
  text?: { format?: { name?: string } };
  response_format?: { json_schema?: { name: string } };
}

export function readConversation(json: string): Conversation {
  const body: Body = JSON.parse(json);
  const tools = body.tools ?? [];
  const messages: Message[] = [];
  const pieces = [JSON.stringify(tools)];
  for (const item of body.messages ?? body.input ?? []) {
    const message = readItem(item);
    const reasoning = item.reasoning_content ?? Buffer.from(item.encrypted_content ?? "", "base64").toString();
    pieces.push(reasoning + textOf(message));
    // Responses splits one reply into several items.
    const last = messages.at(-1);
    if (item.type && last?.role === "assistant" && message.role === "assistant") {
      last.text += message.text;
      last.tool_calls.push(...message.tool_calls);
    } else messages.push(message);
  }
  return {
    model: body.model,
    messages,
    tools: tools.map((tool) => tool.function?.name ?? tool.name ?? ""),
    tool_choice: body.tool_choice ?? "auto",
    prompt_cache_key: body.prompt_cache_key ?? null,
    max_output_tokens: body.max_output_tokens ?? body.max_completion_tokens ?? body.max_tokens ?? null,
    schema: body.text?.format?.name ?? body.response_format?.json_schema?.name ?? null,
    pieces,
  };
}

export function textOf(message: Pick<Message, "text" | "tool_calls">): string {
  return message.text + message.tool_calls.map((call) => call.name + call.arguments).join("");
}

function readItem(item: Item): Message {
  if (item.type === "function_call_output") return { role: "tool", text: item.output ?? "", tool_calls: [] };
  if (item.type === "function_call") {
    const call = { id: item.call_id ?? "", name: item.name ?? "", arguments: item.arguments ?? "" };
    return { role: "assistant", text: "", tool_calls: [call] };
  }
  const { role = "assistant", content, tool_calls = [] } = item;
  return {
    role: role === "developer" ? "system" : (role as Message["role"]),
    text: Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? ""),
    tool_calls: tool_calls.map((call) => ({ id: call.id, ...call.function })),
  };
}

export const WRITERS = {
  chat(id: string, model: string, reply: Completion, usage: Usage | null) {
    const calls = reply.tool_calls.map(({ id, ...call }) => ({ id, type: "function", function: call }));
    const message = {
      role: "assistant",
      content: reply.text || null,
      reasoning_content: reply.reasoning || undefined,
      tool_calls: calls.length > 0 ? calls : undefined,
    };
    const finished = calls.length > 0 ? "tool_calls" : "stop";
    return {
      id: `chatcmpl-${id}`,
      object: "chat.completion",
      created: 0,
      model,
      choices: [{ index: 0, message, finish_reason: reply.cut_off ? "length" : finished }],
      usage: usage && {
        prompt_tokens: usage.input,
        completion_tokens: usage.output,
        total_tokens: usage.input + usage.output,
        prompt_tokens_details: { cached_tokens: usage.cached_input, cache_write_tokens: usage.cache_write },
        completion_tokens_details: { reasoning_tokens: usage.reasoning },
      },
    };
  },

  responses(id: string, model: string, reply: Completion, usage: Usage | null) {
    const encrypted_content = Buffer.from(reply.reasoning).toString("base64");
    const content = [{ type: "output_text", text: reply.text, annotations: [] }];
    const output = [
      ...(reply.reasoning ? [{ type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content }] : []),
      ...(reply.text ? [{ type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content }] : []),
      ...reply.tool_calls.map(({ id, ...call }) => ({ type: "function_call", id: `fc_${id}`, call_id: id, ...call })),
    ];
    return {
      id: `resp_${id}`,
      object: "response",
      created_at: 0,
      model,
      status: reply.cut_off ? "incomplete" : "completed",
      incomplete_details: reply.cut_off ? { reason: "max_output_tokens" } : null,
      output,
      usage: usage && {
        input_tokens: usage.input,
        output_tokens: usage.output,
        total_tokens: usage.input + usage.output,
        input_tokens_details: { cached_tokens: usage.cached_input, cache_write_tokens: usage.cache_write },
        output_tokens_details: { reasoning_tokens: usage.reasoning },
      },
    };
  },
};
