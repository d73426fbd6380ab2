export type Count = (text: string) => number;

const SHORTEST_CLIP = 40;

/** Keeps `cap` bytes, half from each end. */
export function clipBytes(text: string, cap: number): string {
  if (Buffer.byteLength(text) <= cap) return text;
  const bytes = Buffer.from(text);
  const half = Math.floor(cap / 2);
  const head = bytes.toString("utf8", 0, half).replace(/\uFFFD$/, "");
  const tail = bytes.toString("utf8", bytes.length - half).replace(/^\uFFFD{1,3}/, "");
  const left = bytes.length - Buffer.byteLength(head + tail);
  return `${head}\n[... ${left} of ${bytes.length} bytes left out; ${lineCount(text)} lines in all ...]\n${tail}`;
}

/** Keeps `cap` characters, three quarters of them from the start. */
export function clipCharacters(text: string, cap: number): string {
  if (text.length <= cap) return text;
  const head = text.slice(0, Math.floor(cap * 0.75)).replace(/\p{Surrogate}$/u, "");
  const tail = text.slice(text.length - Math.floor(cap / 4)).replace(/^\p{Surrogate}/u, "");
  const left = text.length - head.length - tail.length;
  return `${head}\n[... ${left} of ${text.length} characters left out; ${lineCount(text)} lines in all ...]\n${tail}`;
}

/** As much of both ends as fits in `tokens`, its notice included. */
export function clipTokens(text: string, tokens: number, count: Count): string {
  for (let cap = text.length; cap === text.length || cap >= SHORTEST_CLIP; ) {
    const clipped = clipCharacters(text, cap);
    const size = count(clipped);
    if (size <= Math.max(0, tokens)) return clipped;
    cap = Math.floor(cap * Math.min(0.9, tokens / size));
  }
  return "";
}

function lineCount(text: string): number {
  return text.trimEnd().split("\n").length;
}
