import { count } from "../../text/figures.ts";
import type { Part } from "../data/trial.ts";

export const note = (text: string): Part => ({ kind: "note", text });
export const warning = (text: string): Part => ({ kind: "warning", text });

/** Nothing at all for text that is blank. */
export function quoted(kind: Part["kind"], text: string, more: Pick<Part, "label" | "folded"> = {}): Part[] {
  return text.trim() === "" ? [] : [{ kind, text, ...more }];
}

/** Keeps both ends, and says where the rest is. */
export function bothEnds(text: string, most: number, file: string): string {
  if (text.length <= most) return text;
  const gap = `[swetrial left out ${count(text.length - most)} characters here; they are in ${file}]`;
  return [text.slice(0, most / 2), gap, text.slice(-most / 2)].join("\n");
}
