import { escapeMarkup, markdownTable } from "../../text/markdown.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { Block } from "../document.ts";

export function toMarkdown(blocks: readonly Block[]): string {
  return `${blocks.map(render).join("\n\n")}\n`;
}

function render(block: Block): string {
  if (block.kind === "table") {
    const rows = block.rows.map((row) => row.map(plainLine));
    return markdownTable(block.header.map(plainLine), rows, block.labels);
  }
  if (block.kind === "listing") return block.text.replace(/[^\n]+/g, (line) => `- ${escaped(line)}`);
  const text = escaped(block.text);
  if (block.kind === "title") return `# ${text}`;
  if (block.kind === "heading") return `## ${text}`;
  return block.kind === "notice" ? `> **${text}**` : text;
}

function escaped(text: string): string {
  return escapeMarkup(plainLine(text).trim());
}
