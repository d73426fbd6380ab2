import type { JournalEvent } from "../formats/journal.ts";
import type { Spend } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";

export interface Tally {
  total: number;
  done: number;
  running: number;
  retrying: number;
  missing: number;
  spend: Spend;
}

/** What a run tells whoever started it. */
export type RunEvent =
  | { type: "progress"; tally: Tally }
  | { type: "note"; text: string }
  | { type: "journal"; trial: TrialId; title: string; event: JournalEvent };
