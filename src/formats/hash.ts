import { hash } from "node:crypto";

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

export function byCodePoint(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** The same for equal JSON values, whatever the order of their keys. */
export function hashValue(value: unknown): string {
  return sha256(JSON.stringify(value, withSortedKeys));
}

/** The same whether or not a git checkout has converted the line ends. */
export function hashText(text: string): string {
  return sha256(withLineFeeds(text));
}

/** The lookbehind keeps a long run of carriage returns from taking quadratic time. */
export function withLineFeeds(text: string): string {
  return text.replace(/(?<!\r)\r+\n/g, "\n");
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
