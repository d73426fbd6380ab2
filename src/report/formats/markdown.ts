import { escapeMarkup } from "../../text/markdown.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { Block, Table } from "./document.ts";

export function toMarkdown(blocks: readonly Block[]): string {
  return `${blocks.map(render).join("\n\n")}\n`;
}

function render(block: Block): string {
  if (block.kind === "table") return pipeTable(block);
  if (block.kind === "listing") return block.text.replace(/[^\n]+/g, (line) => `- ${escaped(line)}`);
  const text = escaped(block.text);
  if (block.kind === "title") return `# ${text}`;
  if (block.kind === "heading") return `## ${text}`;
  return block.kind === "notice" ? `> **${text}**` : text;
}

function pipeTable({ header, rows, labels }: Table): string {
  const alignment = header.map((_, column) => (column < labels ? "---" : "--:"));
  const lines = [header.map(escaped), alignment, ...rows.map((row) => row.map(escaped))];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function escaped(text: string): string {
  return escapeMarkup(plainLine(text).trim());
}
