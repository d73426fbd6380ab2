import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";
import { sha256 } from "../src/formats/hash.ts";

/** Gives numbers from 0 up to 1. */
export type Random = () => number;

/** Seeded by a name, so that a case's figures do not depend on which other cases run. */
export function seeded(name: string): Random {
  const generator = xoroshiro128plus(Number.parseInt(sha256(name).slice(0, 7), 16));
  return () => uniformFloat64(generator);
}

export function times<Item>(count: number, make: (index: number) => Item): Item[] {
  const items: Item[] = [];
  for (let index = 0; index < count; index++) items.push(make(index));
  return items;
}
