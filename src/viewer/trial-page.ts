import { z } from "zod";
import type { FileChange } from "../formats/actions.ts";
import type { Experiment } from "../formats/experiment.ts";
import { type EventOf, eventsOf, type JournalEvent, type Verdict } from "../formats/journal.ts";
import { parseJson } from "../formats/jsonl.ts";
import { summarize, type TrialId } from "../formats/result.ts";
import type { State } from "../formats/state.ts";
import { type Block, heading, listing, notice, paragraph, section, title } from "../report/formats/document.ts";
import { isScripted, SCRIPTED_NOTICE } from "../report/report.ts";
import { readConfigFile, readJournal } from "../results/folders.ts";
import { count, counted, dollars, words } from "../text/figures.ts";
import { someOf } from "../text/lists.ts";

/** The input at each step, and the steps after which the context was compacted. */
export interface ContextSizes {
  tokens: number[];
  compactions: number[];
}

/** One trial for a reader. Each format draws `sizes` in its own way, between `top` and `rest`. */
export interface TrialPage {
  top: Block[];
  sizes: ContextSizes;
  rest: Block[];
}

const SHOWN_CHARACTERS = 6000;

const Statuses = z.record(z.string(), z.object({ failure: z.array(z.string()) }));
const HarnessReport = z.record(z.string(), z.object({ tests_status: Statuses }));

export function readTrialPage(experiment: Experiment, id: TrialId): TrialPage {
  const events = readJournal(experiment, id);
  const configFile = readConfigFile(experiment, id);
  const scripted = configFile.source === "agent" && isScripted(configFile.config.model.name);
  const sizes: ContextSizes = { tokens: [], compactions: [] };
  // An action's files are journalled later, while the next call is in flight.
  const changes = new Map(eventsOf(events, "files").map(({ action, changes }) => [action, changes]));
  const steps = events.flatMap((event) => {
    if (event.type === "call" && event.purpose === "agent") sizes.tokens.push(event.usage?.input ?? event.estimate);
    if (event.type === "compaction") sizes.compactions.push(sizes.tokens.length);
    return event.type === "action" ? action(event, changes.get(event.id)) : blocksOf(event, sizes.tokens.length);
  });
  return {
    top: [
      title(`${id.task} in ${id.arm}`),
      ...(scripted ? [notice(SCRIPTED_NOTICE)] : []),
      ...overview(events),
      paragraph(`Split ${id.split}, configuration ${id.config}, repeat ${id.repeat}.`),
    ],
    sizes,
    rest: [...eventsOf(events, "verdict").flatMap(failingTests), ...eventsOf(events, "exit").flatMap(patch), ...steps],
  };
}

function overview(events: readonly JournalEvent[]): Block[] {
  const result = summarize(events);
  if (!result) return [notice("UNFINISHED: this trial has no verdict yet.")];
  const { outcome, exit_reason, measures, cost, flags } = result;
  const work = measures && [counted(measures.steps, "step"), counted(measures.compactions, "compaction")].join(", ");
  const ending = exit_reason
    ? `Exit: ${words(exit_reason)}, after ${work}. Cost: ${dollars(cost)}.`
    : "Imported patch.";
  return [
    paragraph(`Verdict: ${words(outcome)}. ${ending}`),
    ...flags.map(({ kind, path }) => notice(`Flagged (${words(kind)}): ${path}`)),
  ];
}

function failingTests({ files }: Verdict): Block[] {
  const [report] = Object.values(HarnessReport.safeParse(parseJson(files["report.json"] ?? "")).data ?? {});
  const failing = ["FAIL_TO_PASS", "PASS_TO_PASS"].flatMap((group) =>
    (report?.tests_status[group]?.failure ?? []).map((test) => `${group}  ${test}`),
  );
  return section("Failing tests", excerpt(failing.join("\n")));
}

function patch({ patch, left_out }: EventOf<"exit">): Block[] {
  return section("Patch", [
    patch === "" ? paragraph("Empty.") : listing(patch),
    ...(left_out.length > 0 ? [paragraph(`Left out: ${left_out.join(", ")}`)] : []),
  ]);
}

function blocksOf(event: JournalEvent, step: number): Block[] {
  switch (event.type) {
    case "start":
      return section("Task", excerpt(event.task));
    case "call":
      return event.purpose === "agent" ? reply(event, step) : [];
    case "compaction":
      return compaction(event, step);
    case "trim":
      return section(`History cut down with no model, after step ${step}`, excerpt(event.text));
    case "call_failed":
      return [paragraph(`A call failed: ${event.message}`)];
    case "fault":
      return [paragraph(`An attempt was given up: ${event.message}`)];
    case "container_died":
      return [paragraph(`The container died at action ${event.action}.`)];
    default:
      return [];
  }
}

/** A shell command is shown with its action; every other tool call, and a malformed one, is shown here. */
function reply({ reply, usage, cost }: EventOf<"call">, step: number): Block[] {
  const tokens = usage ? `: ${count(usage.input)} tokens in, ${count(usage.output)} out` : "";
  const isShell = (call: (typeof reply.tool_calls)[number]) => call.name === "bash" && parseJson(call.arguments);
  return [
    heading(`Step ${step}${tokens}${cost === null ? "" : `, ${dollars(cost)}`}${reply.cut_off ? ", cut off" : ""}`),
    ...(reply.reasoning ? excerpt(`Reasoning: ${reply.reasoning}`) : []),
    ...excerpt(reply.text),
    ...reply.tool_calls.filter((call) => !isShell(call)).flatMap((call) => excerpt(`${call.name} ${call.arguments}`)),
  ];
}

function action({ id, tool, command, output, exit_code, timed_out }: EventOf<"action">, changes: FileChange[] = []) {
  const ending = timed_out ? ", timed out" : exit_code === null ? "" : `, exit code ${exit_code}`;
  const shown = [command === null ? [] : `$ ${shortened(command)}`, shortened(output)].flat().join("\n");
  const changed =
    changes.length > 0
      ? `, changed ${someOf(
          changes.map(({ path }) => path),
          10,
        )}`
      : "";
  return [paragraph(`Action ${id}: ${tool}${ending}${changed}`), listing(shown)];
}

function compaction({ method, fallback, rejections, state, text, revived }: EventOf<"compaction">, step: number) {
  const version = state ? `, state version ${state.version}` : "";
  return [
    heading(`Compaction after step ${step}: ${method}${fallback ? " as a fallback" : ""}${version}`),
    ...rejections.flatMap((rejection) => excerpt(`Rejected: ${rejection}`)),
    ...(revived.length > 0 ? [paragraph(`Revived on newer evidence: ${revived.join(", ")}`)] : []),
    ...(state && method !== "handoff" ? [listing(stateLines(state).join("\n"))] : excerpt(text)),
  ];
}

function stateLines(state: State): string[] {
  const basis = ({ evidence, files }: { evidence: number[]; files: string[] }) => {
    const cited = [...evidence.map((id) => `action ${id}`), ...files];
    return cited.length > 0 ? ` (${cited.join(", ")})` : "";
  };
  return [
    ...state.goal.conditions.map((condition) => `goal: ${condition}`),
    ...state.constraints.map(({ text, reason }) => `constraint: ${text} (${reason})`),
    ...state.facts.map((fact) => `fact ${fact.id} [${fact.status}]: ${fact.text}${basis(fact)}`),
    ...state.changes.map((one) => `change${one.verified ? " [verified]" : ""}: ${one.path}: ${one.summary}`),
    ...state.checks.map(
      (one) => `check ${one.id}${one.stale ? " [stale]" : ""}: ${one.command}: ${one.result}${basis(one)}`,
    ),
    ...state.dead_ends.map((one) => `dead end ${one.id}${one.files_changed ? " [files changed]" : ""}: ${one.text}`),
    ...state.plan.map((step) => `plan: ${step}`),
    `next action: ${state.next_action}`,
    ...state.pointers.map((pointer) => `pointer: ${pointer}`),
  ];
}

function excerpt(text: string): Block[] {
  return text.trim() === "" ? [] : [listing(shortened(text))];
}

function shortened(text: string): string {
  if (text.length <= SHOWN_CHARACTERS) return text;
  const gap = `[${count(text.length - SHOWN_CHARACTERS)} more characters in journal.jsonl]`;
  return [text.slice(0, SHOWN_CHARACTERS / 2), gap, text.slice(-SHOWN_CHARACTERS / 2)].join("\n");
}
