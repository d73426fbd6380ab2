// How a report is written out. Terminal, Markdown and LaTeX each write the blocks of ../document.ts, and escape their
// text. JSON and CSV write the figures themselves.

import stringWidth from "string-width";
import { plain, plainLine } from "../../text/terminal-text.ts";
import type { Block, Table } from "../document.ts";

export function toTerminal(blocks: readonly Block[]): string {
  const parts = blocks.map((block, index) => {
    const follows = blocks[index - 1]?.kind;
    const joined = index === 0 || follows === "heading" || (isText(follows) && isText(block.kind));
    return `${joined && block.kind !== "heading" ? "" : "\n"}${render(block)}\n`;
  });
  return parts.join("");
}

function isText(kind: Block["kind"] | undefined): boolean {
  return kind === "paragraph" || kind === "notice" || kind === "listing";
}

function render(block: Block): string {
  if (block.kind === "table") return aligned(block);
  // The bar keeps a command's output from passing for a part of the page.
  if (block.kind === "listing") return plain(block.text).trimEnd().replace(/^/gm, "  │ ");
  const text = plainLine(block.text);
  if (block.kind !== "title" && block.kind !== "heading") return text;
  const rule = block.kind === "title" ? "=" : "-";
  return `${text}\n${rule.repeat(Math.min(100, stringWidth(text)))}`;
}

function aligned({ header, rows, labels }: Table): string {
  const lines = [header, ...rows].map((row) => row.map(plainLine));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => stringWidth(line[column] ?? ""))));
  const pad = (cell: string, column: number) => {
    const space = " ".repeat((widths[column] ?? 0) - stringWidth(cell));
    return column < labels ? cell + space : space + cell;
  };
  return lines.map((line) => line.map(pad).join("  ").trimEnd()).join("\n");
}
