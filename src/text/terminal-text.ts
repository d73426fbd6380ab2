/** Control characters but for tab and newline, and the marks that reorder or break a line as it is displayed. */
const UNSAFE = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u2028\u2029]/gu;

/** Text that a terminal shows and does not act on: each control character is spelled out, as in `\x1b`. */
export function plain(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, spelledOut);
}

/** `plain`, for a name or a cell, which must not start a line of its own. */
export function plainLine(text: string): string {
  return plain(text).replace(/[\t\n]/g, " ");
}

function spelledOut(character: string): string {
  const code = character.charCodeAt(0);
  return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
}
