import { plainLine } from "../../text/terminal-text.ts";
import { type Block, paragraph, type Table } from "../document.ts";

const COMMANDS: Record<string, string> = {
  "\\": "\\textbackslash{}",
  "^": "\\textasciicircum{}",
  "~": "\\textasciitilde{}",
  "<": "\\textless{}",
  ">": "\\textgreater{}",
  "|": "\\textbar{}",
  "–": "--",
  // After a line break, these would be read as its arguments.
  "[": "{[}",
  "*": "{*}",
};

/** A fragment to `\input`. */
export function toLatex(blocks: readonly Block[]): string {
  return `% Needs \\usepackage{booktabs,adjustbox}\n${blocks.map(render).join("\n\n")}\n`;
}

function render(block: Block): string {
  if (block.kind === "table") return tabular(block);
  if (block.kind === "listing") return block.text.split("\n").map(paragraph).map(render).join("\n\n");
  // A hash is one long word, which must be able to break.
  const text = escaped(block.text).replace(/[0-9a-f]{32}(?=[0-9a-f])/g, "$&\\allowbreak{}");
  if (block.kind === "title") return `\\subsection*{${text}}`;
  if (block.kind === "heading") return `\\subsubsection*{${text}}`;
  return block.kind === "notice" ? `\\noindent\\textbf{${text}}` : `\\noindent ${text}`;
}

function tabular({ header, rows, labels }: Table): string {
  const line = (cells: string[]) => `${cells.map(escaped).join(" & ")} \\\\`;
  return [
    "\\begin{center}\\begin{adjustbox}{max width=\\linewidth}",
    `\\begin{tabular}{${"l".repeat(labels)}${"r".repeat(header.length - labels)}}`,
    "\\toprule",
    line(header),
    "\\midrule",
    ...rows.map(line),
    "\\bottomrule",
    "\\end{tabular}",
    "\\end{adjustbox}\\end{center}",
  ].join("\n");
}

function escaped(text: string): string {
  return plainLine(text).replace(/[\\^~<>|–[*{}$&#%_]/g, (character) => COMMANDS[character] ?? `\\${character}`);
}
