import { z } from "zod";
import { ExitReason, eventsOf, Flag, type JournalEvent, Outcome, sinceRestart } from "./journal.ts";
import { Measures, measure } from "./measures.ts";
import { sum } from "./numbers.ts";
import { TrialId } from "./trial-id.ts";
import { Version } from "./version.ts";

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
  /** Other code that the agent had run under before an upgrade resumed it. */
  earlier_code: z.array(z.string()).optional(),
  /** The trial in which the agent ran, where this one only grades its patch again. */
  run: TrialId.optional(),
  /** As another agent's output reports them. */
  steps: z.int().optional(),
  /** Null where no agent of ours ran. */
  measures: Measures.nullable(),
});
export type Result = z.infer<typeof Result>;

const RunSummary = Result.pick({
  cost: true,
  code: true,
  earlier_code: true,
  resumes: true,
  restarts: true,
  steps: true,
  measures: true,
});

/** The part of a result that follows from its journal, or undefined where the journal has no verdict yet. */
export function summarize(events: readonly JournalEvent[]) {
  const [exit] = eventsOf(events, "exit");
  const [verdict] = eventsOf(events, "verdict");
  const [reuse] = eventsOf(events, "reuse");
  if (!exit || !verdict) return undefined;
  return {
    exit_reason: exit.reason,
    resolved: verdict.outcome === "resolved",
    outcome: verdict.outcome,
    flags: verdict.flags,
    ...(reuse && { run: reuse.trial }),
    ...(reuse && exit.reason !== null ? RunSummary.parse(reuse.summary) : summarizeRun(events)),
  };
}

/** What a journal that has an exit says of the agent's run. */
export function summarizeRun(events: readonly JournalEvent[]): z.infer<typeof RunSummary> {
  const [exit] = eventsOf(events, "exit");
  if (exit?.reason === null) {
    const { cost = null, steps } = exit.reported ?? {};
    return { cost, code: codesIn(events).at(-1) ?? null, ...(steps !== undefined && { steps }), measures: null };
  }
  const solving = upToExit(events);
  const run = sinceRestart(solving);
  const costs = eventsOf(run, "call").map((call) => call.cost);
  const known = costs.filter((cost) => cost !== null);
  /** Where the current run's first event of a type is in `solving`; with none, where the exit is. */
  const firstOf = (type: "start" | "call") => {
    const [first] = eventsOf(run, type);
    return first ? solving.indexOf(first) : solving.length - 1;
  };
  // The run's code is that of the worker which wrote its `start`, and of each that took it over.
  const start = firstOf("start");
  const codes = [...codesIn(solving.slice(0, start)).slice(-1), ...codesIn(solving.slice(start))];
  const code = codes.at(-1) ?? null;
  const earlier = [...new Set(codes)].filter((other) => other !== code);
  return {
    cost: known.length === costs.length ? sum(known) : null,
    code,
    ...(earlier.length > 0 && { earlier_code: earlier }),
    resumes: eventsOf(solving.slice(firstOf("call")), "claim").length,
    restarts: eventsOf(solving, "restart").length,
    measures: measure(run),
  };
}

function codesIn(events: readonly JournalEvent[]): string[] {
  return eventsOf(events, "claim").map(({ code }) => code);
}

export function upToExit(events: readonly JournalEvent[]): JournalEvent[] {
  return events.slice(0, events.findIndex(({ type }) => type === "exit") + 1);
}
