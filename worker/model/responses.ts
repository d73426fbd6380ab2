import type {
  Response,
  ResponseInputItem,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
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

/** OpenAI's Responses API, with nothing stored on the server. */
export const responses: ModelApi = {
  planned: ({ name, reasoning_effort, temperature }) => ({
    model: name,
    reasoning: reasoning_effort === null ? undefined : { effort: reasoning_effort },
    temperature: temperature ?? undefined,
  }),
  capKey: () => "max_output_tokens",
  encode,
  assemble,
  decode,
};

/** The output's items in order, without the text and calls that the reply already holds. */
type ResponsesReplay = (
  | { type: "message"; id?: string; phase?: string | null; length: number }
  | { type: "function_call"; id?: string }
  | Extract<ResponseOutputItem, { type: "reasoning" }>
)[];

function encode(request: NeutralRequest, settings: Encoding): Body {
  const { unsupported } = settings;
  return {
    store: false,
    include: unsupported.has("encrypted_reasoning") ? undefined : ["reasoning.encrypted_content"],
    prompt_cache_key: unsupported.has("prompt_cache_key") ? undefined : settings.cache_key,
    // A tool's result has no place for a mark here, so a gateway to Claude is asked to mark the request's end.
    cache_control: cachePoints(request, settings).size > 0 ? CACHE_MARK : undefined,
    tool_choice: forbidsTools(request, settings) ? "none" : undefined,
    tools: request.tools.map((tool) => ({ type: "function", ...tool, strict: false })),
    input: request.messages.flatMap(write),
  };
}

function write(message: Message): ResponseInputItem[] {
  if (message.role === "tool") {
    return [{ type: "function_call_output", call_id: message.tool_call, output: message.text }];
  }
  if (message.role !== "assistant") return [{ role: message.role, content: message.text }];
  const { text, tool_calls } = message.reply;
  // llama.cpp refuses an assistant's message in the short form, with no type.
  const replay = message.reply.replay ?? [{ type: "message", length: text.length }];
  const calls = tool_calls.values();
  let offset = 0;
  return (replay as ResponsesReplay).map((item) => {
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

const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed"];

/** The last event holds the whole reply, though some servers leave out the items that they have already sent. */
function assemble(): Assembler {
  const items: ResponseOutputItem[] = [];
  let response: Response | undefined;
  return {
    skips: (name) => name.endsWith(".delta"),
    add(data) {
      const event = data as ResponseStreamEvent;
      if (event.type === "response.output_item.done") items.push(event.item);
      if (!LAST_EVENTS.includes(event.type) || !("response" in event)) return false;
      response = event.response;
      return true;
    },
    whole: () => response && { ...response, output: response.output?.length ? response.output : items },
  };
}

function decode(whole: unknown): Decoded {
  const { output, status, incomplete_details, usage } = whole as Response;
  const reply: Decoded["reply"] = { text: "", reasoning: "", tool_calls: [] };
  const replay: ResponsesReplay = [];
  for (const item of output) {
    if (item.type === "message") {
      const text = item.content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
      reply.text += text;
      replay.push({ type: "message", id: item.id, phase: item.phase, length: text.length });
    } else if (item.type === "reasoning") {
      const parts = item.content?.length ? item.content : (item.summary ?? []);
      reply.reasoning += parts.map((part) => part.text).join("\n");
      // Nothing is stored on the server, so an item that is only an id cannot be looked up.
      if (item.encrypted_content || item.content?.length) replay.push(item);
    } else if (item.type.endsWith("_call")) {
      reply.tool_calls.push(callOf(item as unknown as Body));
      replay.push({ type: "function_call", id: item.id ?? undefined });
    }
  }
  const finish = (status === "incomplete" ? incomplete_details?.reason : status) ?? "";
  return {
    ...ReplyAndFinish.parse({ reply: { ...reply, replay }, finish }),
    usage: usageOf(usage),
    served: servedOf(whole),
  };
}

/** Outside agents have tools of other types than `function`, such as `custom`, `shell` and `apply_patch`. */
function callOf(item: Body) {
  const input = item.arguments ?? item.input ?? item.action ?? item.operation ?? {};
  const name = item.name ?? String(item.type).replace(/_call$/, "");
  return {
    id: String(item.call_id ?? ""),
    name: String(name),
    arguments: typeof input === "string" ? input : JSON.stringify(input),
  };
}
