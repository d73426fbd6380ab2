import type { Block, Table } from "../report/formats/document.ts";
import { plain } from "../text/terminal-text.ts";

const TAGS = { title: "h1", heading: "h2", notice: "strong", paragraph: "p" };

export function toMarkup(blocks: readonly Block[]): string {
  return blocks.map(render).join("\n");
}

/** Safe between tags and in a quoted attribute. */
export function escaped(text: string): string {
  return plain(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A value as JavaScript that cannot end the script element that holds it. */
export function scriptValue(value: unknown): string {
  return JSON.stringify(value).replaceAll("<", "\\u003c");
}

function render(block: Block): string {
  if (block.kind === "table") return table(block);
  // A browser drops the first newline after <pre>, which must not be the text's own.
  if (block.kind === "listing") return `<pre>\n${escaped(block.text)}</pre>`;
  return `<${TAGS[block.kind]} class="${block.kind}">${escaped(block.text)}</${TAGS[block.kind]}>`;
}

function table({ header, rows, labels }: Table): string {
  const line = (tag: string, cells: string[]) => {
    const markup = cells.map((cell, at) => `<${tag}${at < labels ? "" : ' class="figure"'}>${escaped(cell)}</${tag}>`);
    return `<tr>${markup.join("")}</tr>`;
  };
  const body = rows.map((row) => line("td", row)).join("\n");
  return `<div class="scrolls"><table><thead>${line("th", header)}</thead><tbody>${body}</tbody></table></div>`;
}
