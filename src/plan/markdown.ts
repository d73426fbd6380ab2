/** Text that Markdown shows as it is, on one line. */
export function markdownText(text: string): string {
  const line = text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim();
  // An underscore between two letters or digits is never emphasis.
  return line.replace(
    /[\\`*[\]<>|&~$#]|(?<![\p{L}\p{N}_])_+|_+(?![\p{L}\p{N}_])|^[-+=]|(?<=^\d+)[.)](?= |$)/gu,
    (marks) => marks.replace(/./g, "\\$&"),
  );
}

export function markdownTable(header: string[], rows: (string | number)[][]): string {
  const line = (cells: (string | number)[]) => `| ${cells.map((cell) => markdownText(String(cell))).join(" | ")} |`;
  return [line(header), `|${"---|".repeat(header.length)}`, ...rows.map(line)].join("\n");
}
