import { appendFileSync } from "node:fs";
import { z } from "zod";
import { hashValue } from "./hash.ts";
import { damaged, parseStored, readLines } from "./jsonl.ts";

/** What ties an entry to the one before it. `hash` covers all of the entry's other fields. */
export const Link = z.object({ prev: z.string().nullable(), hash: z.string() });
export type Link = z.infer<typeof Link>;

/** The entries of a hash-chained file, or a refusal that names the first line that breaks the chain. */
export function readChain<Entry extends Link>(file: string, schema: z.ZodType<Entry>): Entry[] {
  let head: string | null = null;
  return readLines(file).map((line, index) => {
    const place = `${file}:${index + 1}`;
    const entry = parseStored(schema, line, place);
    const { hash, ...stored } = line as Link;
    if (hashValue(stored) !== hash) throw damaged(place, "was edited: it does not match its hash");
    if (entry.prev !== head) throw damaged(place, "breaks the chain: an entry was dropped, added or moved");
    head = hash;
    return entry;
  });
}

/** Call `mendLastLine` once before the first append. */
export function appendToChain<Body extends object>(file: string, last: Link | undefined, body: Body): Body & Link {
  const linked = { ...body, prev: last?.hash ?? null };
  const entry = { ...linked, hash: hashValue(linked) };
  appendFileSync(file, `${JSON.stringify(entry)}\n`, { flush: true });
  return entry;
}
