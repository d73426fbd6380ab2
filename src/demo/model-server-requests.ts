import type { ToolCall } from "../formats/calls.ts";

// The scripted server's own reading of the three APIs' requests. It shares no code with the clients that it tests.

interface SentMessage {
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  tool_calls: ToolCall[];
}

/** A request, whichever API carried it. */
export interface Conversation {
  model: string;
  messages: SentMessage[];
  /** The tools' names. */
  tools: string[];
  tool_choice: string;
  prompt_cache_key: string | null;
  max_output_tokens: number | null;
  /** The name of the JSON schema that the reply must follow. */
  schema: string | null;
  stream: boolean;
  /** Chat streams have a count only on request. */
  stream_usage: boolean;
  /** The tool definitions, then one piece for each item of the input. */
  pieces: string[];
  /** The pieces up to whose end Claude is asked to cache. */
  marks: number[];
  /** The signed thinking that was sent back. */
  thinking: { thinking?: string; signature?: string }[];
}

interface OfferedTool {
  name?: string;
  function?: { name: string };
  tools?: OfferedTool[];
}

type Content = string | InputItem[] | null | undefined;

/** A message, an item of Responses or a block of Messages. */
interface InputItem {
  type?: string;
  role?: string;
  content?: Content;
  text?: string;
  cache_control?: unknown;
  reasoning_content?: string;
  encrypted_content?: string;
  thinking?: string;
  signature?: string;
  tool_calls?: { id: string; function: Omit<ToolCall, "id"> }[];
  tools?: OfferedTool[];
  id?: string;
  call_id?: string;
  name?: string;
  arguments?: string;
  input?: unknown;
  output?: Content;
}

interface RequestJson {
  model: string;
  system?: Content;
  instructions?: string;
  messages?: InputItem[];
  input?: string | InputItem[];
  tools?: OfferedTool[];
  tool_choice?: string | { type: string };
  prompt_cache_key?: string;
  cache_control?: unknown;
  max_output_tokens?: number;
  max_completion_tokens?: number;
  max_tokens?: number;
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
  text?: { format?: { name?: string } };
  response_format?: { json_schema?: { name: string } };
}

export function readConversation(json: string, inBlocks: boolean): Conversation {
  const body: RequestJson = JSON.parse(json);
  const system = body.system ?? body.instructions;
  const input = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
  const sent = body.messages ?? input ?? [];
  const items: InputItem[] = [
    ...(system ? [{ role: "system", content: system }] : []),
    ...(inBlocks ? sent.flatMap(blocksOf) : sent),
  ];
  const tools = [...(body.tools ?? []), ...items.flatMap((item) => item.tools ?? [])];
  const schema = body.text?.format?.name ?? body.response_format?.json_schema?.name ?? null;
  const messages: SentMessage[] = [];
  // A reply's schema comes before the messages, as it does at OpenAI.
  const pieces = [JSON.stringify(tools) + (schema ?? "")];
  const marks: number[] = [];
  for (const item of items.filter(({ tools }) => !tools)) {
    const message = readItem(item);
    const reasoning =
      item.reasoning_content ?? item.thinking ?? Buffer.from(item.encrypted_content ?? "", "base64").toString();
    if (isMarked(item) || (item === items.at(-1) && isMarked(body))) marks.push(pieces.length);
    pieces.push(reasoning + textOf(message));
    // Responses and Messages split one reply into several items.
    const last = messages.at(-1);
    if (item.type && last?.role === "assistant" && message.role === "assistant") {
      last.text += message.text;
      last.tool_calls.push(...message.tool_calls);
    } else messages.push(message);
  }
  return {
    model: body.model,
    messages,
    tools: tools.flatMap((tool) => tool.tools ?? tool).map((tool) => tool.function?.name ?? tool.name ?? ""),
    tool_choice: (typeof body.tool_choice === "object" ? body.tool_choice?.type : body.tool_choice) ?? "auto",
    prompt_cache_key: body.prompt_cache_key ?? null,
    max_output_tokens: body.max_output_tokens ?? body.max_completion_tokens ?? body.max_tokens ?? null,
    schema,
    stream: body.stream ?? false,
    stream_usage: body.stream_options?.include_usage ?? false,
    pieces,
    marks,
    thinking: items.filter(({ type }) => type === "thinking"),
  };
}

export function textOf(message: Pick<SentMessage, "text" | "tool_calls">): string {
  return message.text + message.tool_calls.map((call) => call.name + call.arguments).join("");
}

function blocksOf({ role, content }: InputItem): InputItem[] {
  return Array.isArray(content) ? content.map((block) => ({ ...block, role })) : [{ role, content }];
}

function isMarked(item: Pick<InputItem, "cache_control" | "content">): boolean {
  return Boolean(item.cache_control) || (Array.isArray(item.content) && item.content.some(isMarked));
}

function readItem(item: InputItem): SentMessage {
  const { type = "", role = "assistant", tool_calls = [] } = item;
  const text = item.text ?? plainText(item.output ?? item.content);
  if (type === "tool_result" || type.endsWith("_call_output")) return { role: "tool", text, tool_calls: [] };
  if (type === "tool_use" || type.endsWith("_call")) {
    const input = item.arguments ?? (typeof item.input === "string" ? item.input : JSON.stringify(item.input));
    const call = { id: item.call_id ?? item.id ?? "", name: item.name ?? "", arguments: input ?? "" };
    return { role: "assistant", text: "", tool_calls: [call] };
  }
  return {
    role: role === "developer" ? "system" : (role as SentMessage["role"]),
    text,
    tool_calls: (tool_calls ?? []).map((call) => ({ id: call.id, ...call.function })),
  };
}

function plainText(content: Content): string {
  return Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
}
