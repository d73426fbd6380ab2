import { isObject, parseJson } from "../../src/formats/json.ts";
import type { Assembler, Body } from "./api.ts";
import { usageOf } from "./usage.ts";

/** The fields that come in fragments. Any other is whole in each delta that has it. */
const FRAGMENTED = new Set(
  "content refusal reasoning reasoning_content arguments input text summary thinking".split(" "),
);

interface Chunk extends Body {
  choices?: { delta?: Body; finish_reason?: string | null; usage?: unknown }[];
  x_groq?: { usage?: unknown };
}

/** Puts Chat's deltas together, and keeps the fields that we do not know, since some must be sent back. */
export function assembleChat(): Assembler {
  const top: Body = {};
  const message: Body = { role: "assistant", content: null };
  let finish_reason: string | null = null;
  return {
    add(event) {
      const chunk = event as Chunk;
      const choice = chunk.choices?.[0];
      for (const key in chunk) {
        // An empty value, such as the `model` of Azure's first chunk, never replaces an earlier one.
        if (key !== "usage" && (chunk[key] || !(key in top))) top[key] = chunk[key];
      }
      // The latest count holds, unless it is a gateway's row of zeros.
      const usage = chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage;
      if (!top.usage || usageOf(usage)?.input) top.usage = usage;
      if (choice?.delta) addDelta(message, choice.delta);
      // LiteLLM ends every stream with a `stop` of its own, even after another reason.
      if (!finish_reason || choice?.finish_reason !== "stop") finish_reason = choice?.finish_reason || finish_reason;
      return false;
    },
    whole(closed) {
      // The count comes last, so a stream that has it and a reason is whole even without `[DONE]`.
      if (!closed && !(finish_reason && top.usage)) return undefined;
      for (const call of (message.tool_calls ?? []) as Body[]) delete call.index;
      return { ...top, object: "chat.completion", choices: [{ index: 0, message, finish_reason }] };
    },
  };
}

function addDelta(whole: Body, delta: Body): void {
  for (const key in delta) {
    const [own, value] = [whole[key], delta[key]];
    if (value === null || key === "__proto__") continue;
    if (Array.isArray(value)) addItems(whole, key, value);
    else if (isObject(value) && isObject(own)) addDelta(own, value);
    else if (typeof value === "string" && typeof own === "string" && FRAGMENTED.has(key)) whole[key] = own + value;
    else if (typeof value === "string" && Array.isArray(own)) own.push({ type: "text", text: value });
    else if (value !== "" || own === undefined) whole[key] = value;
  }
}

function addItems(whole: Body, key: string, parts: unknown[]): void {
  const own = whole[key];
  // `content` may begin as text, and go on as a list of parts.
  const earlierText = own ? [{ type: "text", text: own }] : [];
  const items: Body[] = Array.isArray(own) ? own : earlierText;
  if (parts.length > 0) whole[key] = items;
  for (const part of parts as Body[]) {
    const item = continuedItem(key, items, part);
    // LiteLLM's last fragment of a thinking block repeats all of its text, beside the signature.
    if (item && part.signature && part.thinking === item.thinking) item.signature = part.signature;
    else if (item) addDelta(item, part);
    else items.push(part);
  }
}

/** The item that `part` is a fragment of, or undefined where it starts an item of its own. */
function continuedItem(list: string, items: Body[], part: Body): Body | undefined {
  if (list === "tool_calls") return continuedCall(items, part);
  return list === "reasoning_details" || list === "thinking_blocks" ? lastIfOpen(items, part) : undefined;
}

/** Some servers give every call the index 0, or none, and some give every call the same id. */
function continuedCall(calls: Body[], part: Body): Body | undefined {
  const call = calls.findLast(({ index }) => index === part.index || part.index === undefined);
  if (!call || !nameOf(part)) return call;
  const hasAnotherId = part.id && call.id && part.id !== call.id;
  const startsOver = argumentsOf(part) && hasWholeArguments(call);
  return hasAnotherId || startsOver ? undefined : call;
}

/** A block of reasoning ends with its signature. One that is encrypted comes whole. */
function lastIfOpen(blocks: Body[], part: Body): Body | undefined {
  const last = blocks.at(-1);
  const isOpen = last && !last.signature && !last.data && last.type === part.type && last.index === part.index;
  return isOpen ? last : undefined;
}

const nameOf = (call: Body) => (call.function as Body | undefined)?.name;
const argumentsOf = (call: Body) => (call.function as Body | undefined)?.arguments;

function hasWholeArguments(call: Body): boolean {
  const text = String(argumentsOf(call));
  return text.endsWith("}") && parseJson(text) !== undefined;
}
