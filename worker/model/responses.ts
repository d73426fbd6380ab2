import type { Response, ResponseInputItem, ResponseOutputItem } from "openai/resources/responses/responses";
import { Reply } from "../../src/formats/calls.ts";
import { type Answer, type Message, type ModelRequest, type Prepared, type Settings, usageOf } from "./request.ts";

/** The output's items in order, without the text and calls that the reply already holds. */
type Replay = (
  | { type: "message"; id: string; phase?: string | null; length: number }
  | { type: "function_call"; id?: string }
  | Extract<ResponseOutputItem, { type: "reasoning" }>
)[];

export function prepareResponses(request: ModelRequest, settings: Settings): Prepared {
  const { unsupported, reasoning_effort } = settings;
  const schema = unsupported.has("schema") ? undefined : request.schema;
  const body = {
    model: settings.name,
    max_output_tokens: request.max_output_tokens,
    reasoning: reasoning_effort === null ? undefined : { effort: reasoning_effort as "medium" },
    temperature: settings.temperature ?? undefined,
    store: false,
    include: unsupported.has("encrypted_reasoning") ? undefined : ["reasoning.encrypted_content" as const],
    prompt_cache_key: unsupported.has("prompt_cache_key") ? undefined : settings.cache_key,
    text: schema && { format: { type: "json_schema" as const, ...schema, strict: true } },
    tool_choice: request.purpose === "compaction" ? ("none" as const) : undefined,
    tools: request.tools.map((tool) => ({ type: "function" as const, ...tool, strict: false })),
    input: request.messages.flatMap(write),
  };
  return { body, send: async (client, signal) => read(await client.responses.create(body, { signal })) };
}

function write(message: Message): ResponseInputItem[] {
  if (message.role === "tool") {
    return [{ type: "function_call_output", call_id: message.tool_call, output: message.text }];
  }
  if (message.role !== "assistant") return [{ role: message.role, content: message.text }];
  const { text, tool_calls, replay } = message.reply;
  if (!replay) return [{ role: "assistant", content: text }];
  const calls = tool_calls.values();
  let offset = 0;
  return (replay as Replay).map((item) => {
    if (item.type === "reasoning") return item;
    if (item.type === "function_call") {
      const call = calls.next().value;
      return { ...item, call_id: call?.id, name: call?.name, arguments: call?.arguments };
    }
    const { length, ...rest } = item;
    const content = [{ type: "output_text", text: text.slice(offset, offset + length), annotations: [] }];
    offset += length;
    return { ...rest, role: "assistant", status: "completed", content };
  }) as ResponseInputItem[];
}

function read({ output, status, usage }: Response): Answer {
  if (status && status !== "completed" && status !== "incomplete") throw new Error(`its status is ${status}`);
  const reply: Reply = { text: "", reasoning: "", tool_calls: [], cut_off: status === "incomplete" };
  const replay: Replay = [];
  for (const item of output) {
    if (item.type === "message") {
      const text = item.content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
      reply.text += text;
      replay.push({ type: "message", id: item.id, phase: item.phase, length: text.length });
    } else if (item.type === "function_call") {
      reply.tool_calls.push({ id: item.call_id, name: item.name, arguments: item.arguments || "{}" });
      replay.push({ type: "function_call", id: item.id });
    } else if (item.type === "reasoning") {
      const parts = item.content?.length ? item.content : (item.summary ?? []);
      reply.reasoning += parts.map((part) => part.text).join("\n");
      // Nothing is stored on the server, so an item that is only an id cannot be looked up.
      if (item.encrypted_content || item.content?.length) replay.push(item);
    }
  }
  return {
    reply: Reply.parse({ ...reply, replay }),
    usage: usageOf({
      input: usage?.input_tokens,
      cached_input: usage?.input_tokens_details?.cached_tokens,
      cache_write: usage?.input_tokens_details?.cache_write_tokens,
      output: usage?.output_tokens,
      reasoning: usage?.output_tokens_details?.reasoning_tokens,
    }),
  };
}
