// A trial's story is its journal as a reader wants it: the verdict and its causes first, then the steps.
import { causeOf } from "../../analysis/failures.ts";
import { describeAgent } from "../../formats/agent.ts";
import type { TrialConfig } from "../../formats/config.ts";
import { plannedLimits } from "../../formats/context-limits.ts";
import { type EventOf, eventsOf, type JournalEvent, sinceRestart } from "../../formats/journal.ts";
import type { TrialId } from "../../formats/trial-id.ts";
import { isScripted, SCRIPTED_NOTICE } from "../../report/report.ts";
import { failingTestsIn } from "../../results/failing-tests.ts";
import { trialPath } from "../../results/folders.ts";
import { counted, dollars, words } from "../../text/figures.ts";
import type { ContextSizes, TrialStory } from "../data/trial.ts";
import { gradingSection, patchSection } from "./findings.ts";
import { costOfCalls, timelineOf } from "./timeline.ts";

const FLAGS = {
  test_collision: "the patch changes a file that the task's tests replace",
  test_configuration: "the patch changes how tests are run",
};

/** `config` is null for a patch that no agent of ours made. The journal may be unfinished. */
export function storyOf(
  id: TrialId,
  config: TrialConfig | null,
  events: readonly JournalEvent[],
  arm = id.arm,
): TrialStory {
  const exit = eventsOf(events, "exit").at(-1);
  const verdict = eventsOf(events, "verdict").at(-1);
  const resolved = verdict ? verdict.outcome === "resolved" : null;
  const ending = { resolved: resolved === true, exit_reason: exit?.reason ?? null };
  const failingTests = () => failingTestsIn(verdict?.files["report.json"] ?? "");
  const cause = verdict ? causeOf({ ...ending, outcome: verdict.outcome }, failingTests) : null;
  const run = sinceRestart(events);
  return {
    path: trialPath(id),
    title: `${id.task} in ${arm}`,
    warnings: [
      ...(isScripted(config?.model.name ?? null) ? [SCRIPTED_NOTICE] : []),
      ...(verdict?.flags ?? []).map(({ kind, path }) => `Flagged (${words(kind)}): ${path}; ${FLAGS[kind]}.`),
    ],
    resolved,
    cause,
    summary: [
      `${verdict ? `Verdict: ${words(verdict.outcome)}.` : "UNFINISHED: no verdict yet."} ${endingOf(config, run, exit)}`,
      ...(config ? [costsOf(events, run), settingsOf(config)] : []),
      `Split ${id.split}, configuration ${id.config}, repeat ${id.repeat}.`,
    ],
    context: contextSizes(config, events),
    findings: [...(verdict ? [gradingSection(verdict, cause)] : []), ...(exit ? [patchSection(exit)] : [])],
    timeline: timelineOf(events),
  };
}

function settingsOf({ model, agent, context }: TrialConfig): string {
  if (agent) return `Model ${model.name}, run by ${describeAgent(agent)}.`;
  const limit = context.limit === null ? "" : `, limit ${counted(context.limit, "token")}`;
  return `Model ${model.name}, context strategy ${context.strategy}${limit}.`;
}

function endingOf(config: TrialConfig | null, run: readonly JournalEvent[], exit: EventOf<"exit"> | undefined): string {
  const steps = counted(callsFor(run, "agent").length, "step");
  // An outside agent may compact without our knowing.
  const work = config?.agent ? steps : `${steps}, ${counted(eventsOf(run, "compaction").length, "compaction")}`;
  if (!exit) return `So far: ${work}.`;
  return exit.reason ? `Exit: ${words(exit.reason)}, after ${work}.` : "No agent of ours made this patch.";
}

/** In parts, so that the steps below add up to a figure that the reader can find. */
function costsOf(events: readonly JournalEvent[], run: readonly JournalEvent[]): string {
  const [steps, compactions] = [callsFor(run, "agent"), callsFor(run, "compaction")];
  const total = costOfCalls([...steps, ...compactions]);
  const parts = ` (${dollars(costOfCalls(steps))} for steps, ${dollars(costOfCalls(compactions))} for compactions)`;
  const givenUp = eventsOf(events.slice(0, events.length - run.length), "call");
  const besides = givenUp.length > 0 ? ` Before a restart, ${dollars(costOfCalls(givenUp))} more was spent.` : "";
  return `Cost: ${dollars(total)}${total !== null && compactions.length > 0 ? parts : ""}.${besides}`;
}

function callsFor(events: readonly JournalEvent[], purpose: EventOf<"call">["purpose"]) {
  return eventsOf(events, "call").filter((call) => call.purpose === purpose);
}

export function contextSizes(config: TrialConfig | null, events: readonly JournalEvent[]): ContextSizes {
  const [tokens, compactions]: [number[], number[]] = [[], []];
  for (const event of sinceRestart(events)) {
    if (event.type === "call" && event.purpose === "agent") tokens.push(event.usage?.input ?? event.estimate);
    if (event.type === "compaction" || event.type === "trim") compactions.push(tokens.length);
  }
  const window = eventsOf(events, "start").at(-1)?.window ?? null;
  // An outside agent decides for itself when to compact.
  const levels = config && !config.agent ? plannedLimits(config.context, window) : { limit: null, threshold: null };
  return { tokens, compactions, ...levels };
}
