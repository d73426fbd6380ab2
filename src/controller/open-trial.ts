import type { JournalEvent, NewEvent } from "../formats/journal.ts";
import { NO_SPEND, type Spend, spendAfter } from "../formats/spend.ts";
import type { TrialId } from "../formats/trial-id.ts";
import type { UnfinishedTrial } from "../formats/unfinished.ts";
import type { Stage } from "../queue/jobs.ts";

/** A trial whose journal is in Redis as well as on disk. */
export interface OpenTrial {
  id: TrialId;
  key: string;
  /** The id of the last stream entry that is on disk. */
  cursor: string;
  /** The length of the journal on disk. */
  events: number;
  spend: Spend;
  stage: Stage | "done";
  /** It has called its model. */
  begun: boolean;
  running: boolean;
  /** Its last model call failed. */
  retrying: boolean;
}

const AT_REST: JournalEvent["type"][] = ["open", "reuse", "fault", "exit", "verdict"];

export function newOpenTrial(id: TrialId, key: string): OpenTrial {
  return {
    id,
    key,
    cursor: "",
    events: 0,
    spend: NO_SPEND,
    stage: "solve",
    begun: false,
    running: false,
    retrying: false,
  };
}

/** Brings `trial` up to date with the next event of its journal. */
export function applyEvent(trial: OpenTrial, event: JournalEvent): void {
  const { type } = event;
  trial.events += 1;
  trial.spend = spendAfter(trial.spend, event);
  trial.begun ||= type === "request" || type === "restart";
  if (type !== "restart") trial.running = !AT_REST.includes(type);
  if (type === "call_failed") trial.retrying = !event.overflow;
  else if (type === "request" || !trial.running) trial.retrying = false;
  if (type === "exit") trial.stage = "grade";
  if (type === "verdict") trial.stage = "done";
}

/** Puts on record that a journal is shorter than it once was, with what the missing part had cost. */
export function restartAfterLoss(trial: OpenTrial, noted: UnfinishedTrial): NewEvent {
  const [before, now] = [noted.spend, trial.spend];
  const unsure = ({ possibly_billed, in_flight }: Spend) => possibly_billed + in_flight;
  const lost = {
    confirmed: Math.max(0, before.confirmed - now.confirmed),
    possibly_billed: Math.max(0, unsure(before) - unsure(now)),
    unpriced_calls: Math.max(0, before.unpriced_calls - now.unpriced_calls),
  };
  return { type: "restart", reason: `Its journal was deleted or cut short, after ${noted.events} events.`, lost };
}
