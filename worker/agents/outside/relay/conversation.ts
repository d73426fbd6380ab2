import { isObject } from "../../../../src/formats/json.ts";
import type { Body } from "../../../model/api.ts";

/** A part of a request that the agent wrote, and the model did not. */
export type Piece = { role: "system" | "user"; text: string } | { role: "tool"; id: string; text: string };

/** Reads a request of any of the three APIs. The agent may send anything, so what has no known shape is passed over. */
export function piecesOf(body: Body): Piece[] {
  const history = body.messages ?? body.input;
  return [
    ...piecesIn("system", body.system ?? body.instructions),
    ...(Array.isArray(history) ? history.filter(isObject).flatMap(readItem) : piecesIn("user", history)),
  ];
}

function readItem(item: Body): Piece[] {
  const { role, type, content } = item;
  if (role === "tool") return [output(item.tool_call_id, content)];
  if (typeof type === "string" && type.endsWith("_output")) return [output(item.call_id ?? item.id, item.output)];
  if (role === "system" || role === "developer") return piecesIn("system", content);
  return role === "user" ? piecesIn("user", content) : [];
}

function piecesIn(role: "system" | "user", content: unknown): Piece[] {
  return [content ?? []].flat().map((block) => {
    if (isObject(block) && block.type === "tool_result") return output(block.tool_use_id, block.content);
    return { role, text: textOf(block) };
  });
}

function output(id: unknown, content: unknown): Piece {
  return { role: "tool", id: typeof id === "string" ? id : "", text: [content ?? []].flat().map(textOf).join("\n") };
}

/** An image or a file is named by its type, and its bytes are not kept. */
function textOf(block: unknown): string {
  if (typeof block === "string") return block;
  if (isObject(block) && typeof block.text === "string") return block.text;
  return isObject(block) && typeof block.type === "string" ? `[${block.type}]` : JSON.stringify(block);
}
