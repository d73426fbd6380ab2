import { join } from "node:path";
import { z } from "zod";
import { Link, readChain } from "../plan/chain.ts";
import { Spend } from "../protocol/spend.ts";
import { resultsFolder } from "./folders.ts";
import { TrialId } from "./result.ts";

/** A finished trial. Its entry, written last, is what makes it finished. */
export const IndexEntry = Link.extend({
  version: z.literal(1),
  trial: TrialId,
  /** From each file's path in the trial's folder to its `hashText`. */
  files: z.record(z.string(), z.string()),
  code: z.string().nullable(),
  /** The ledger's head when the trial finished. */
  ledger: z.string(),
  spend: Spend,
});
export type IndexEntry = z.infer<typeof IndexEntry>;

export function indexFile(name: string): string {
  return join(resultsFolder(name), "index.jsonl");
}

export function readIndex(name: string): IndexEntry[] {
  return readChain(indexFile(name), IndexEntry);
}
