import { z } from "zod";
import { Link } from "./chain.ts";
import { Spend } from "./spend.ts";
import { TrialId } from "./trial-id.ts";
import { Version } from "./version.ts";

/** A finished trial. Its entry, written last, is what makes it finished. */
export const IndexEntry = Link.extend({
  version: Version,
  trial: TrialId,
  /** From each file's path in the trial's folder to its `hashText`. */
  files: z.record(z.string(), z.string()),
  code: z.string().nullable(),
  /** The ledger's head when the trial finished. */
  ledger: z.string(),
  spend: Spend,
});
export type IndexEntry = z.infer<typeof IndexEntry>;
