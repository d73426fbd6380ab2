import { z } from "zod";
import { ExitReason, eventsOf, Flag, type JournalEvent, Outcome, sinceRestart } from "./journal.ts";
import { Measures, measure } from "./measures.ts";
import { Version } from "./version.ts";

/** A trial is the folder `results/NAME/SPLIT/ARM/CONFIG/TASK/REPEAT`. */
export const TrialId = z.object({
  split: z.enum(["tuning", "formal", "controls"]),
  arm: z.string(),
  config: z.string(),
  task: z.string(),
  /** From 1. For a control, the attempt. */
  repeat: z.int().positive(),
});
export type TrialId = z.infer<typeof TrialId>;

/** `result.json`: what reports need of a trial, so that they do not read every journal. */
export const Result = TrialId.extend({
  version: Version,
  repo: z.string(),
  difficulty: z.string().nullable(),
  exit_reason: ExitReason.nullable(),
  resolved: z.boolean(),
  outcome: Outcome,
  flags: z.array(Flag),
  /** The trial's own calls, in US dollars; null where it is unknown. */
  cost: z.number().nullable(),
  /** The code of the worker that ended the trial; null for an imported outcome. */
  code: z.string().nullable(),
  /** How often a worker took the agent's run over in mid-course, and how often the agent started again. From version 2. */
  resumes: z.int().optional(),
  restarts: z.int().optional(),
  /** Null where no agent of ours ran. */
  measures: Measures.nullable(),
});
export type Result = z.infer<typeof Result>;

/** The part of a result that follows from its journal, or undefined where the journal has no verdict yet. */
export function summarize(events: readonly JournalEvent[]) {
  const [exit] = eventsOf(events, "exit");
  const [verdict] = eventsOf(events, "verdict");
  if (!exit || !verdict) return undefined;
  const byAgent = exit.reason !== null;
  const run = sinceRestart(events.slice(0, events.indexOf(exit)));
  const costs = eventsOf(run, "call").map((call) => call.cost);
  const begun = run.findIndex(({ type }) => type === "call");
  const known = costs.filter((cost) => cost !== null);
  const claims = eventsOf(byAgent ? events.slice(0, events.indexOf(exit)) : events, "claim");
  return {
    exit_reason: exit.reason,
    resolved: verdict.outcome === "resolved",
    outcome: verdict.outcome,
    flags: verdict.flags,
    cost: byAgent && known.length === costs.length ? known.reduce((sum, cost) => sum + cost, 0) : null,
    code: claims.at(-1)?.code ?? null,
    resumes: begun < 0 ? 0 : eventsOf(run.slice(begun), "claim").length,
    restarts: eventsOf(events, "restart").length,
    measures: byAgent ? measure(run) : null,
  };
}
