import { createContext } from "preact";

/** Paper does not scroll, so what the screen cuts short is then shown whole, and wide tables come in pieces. */
export const Printing = createContext(false);

export function inPieces<Item>(items: readonly Item[], most: number): Item[][] {
  const pieces = Math.max(1, Math.ceil(items.length / most));
  const size = Math.ceil(items.length / pieces);
  return Array.from({ length: pieces }, (_, index) => items.slice(index * size, (index + 1) * size));
}
