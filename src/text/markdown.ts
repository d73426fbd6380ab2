import { markdownTable as layOut } from "markdown-table";

/** Inline markup, a dollar sign that could open a formula, an address that would become a link, a list's marker. */
const MARKUP = /[\\`*[\]<>|&~#@]|\$(?!\d)|(?<=\S)\$|:(?=\/\/)|(?<=www)\.|^[-+=](?![\d])|(?<=^\d{1,9})[.)](?= |$)/gi;
/** Underscores between letters or digits, as in a task's id, are never emphasis. */
const UNDERSCORES = /(?<=[\p{L}\p{N}])(_+)(?=[\p{L}\p{N}])|_+/gu;

/** One line that Markdown shows as it is. */
export function escapeMarkup(line: string): string {
  return line.replace(MARKUP, "\\$&").replace(UNDERSCORES, (run, inWord) => inWord ?? run.replaceAll("_", "\\_"));
}

export function markdownText(text: string): string {
  return escapeMarkup(text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim());
}

/** Columns from `labels` on hold figures, and are aligned right. */
export function markdownTable(header: string[], rows: (string | number)[][], labels = header.length): string {
  const cells = [header, ...rows].map((row) => row.map((cell) => markdownText(String(cell))));
  return layOut(cells, { align: header.map((_, column) => (column < labels ? null : "r")), alignDelimiters: false });
}
