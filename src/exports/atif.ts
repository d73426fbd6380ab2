import { known } from "../analysis/trials.ts";
import type { ToolCall } from "../formats/calls.ts";
import type { TrialConfig } from "../formats/config.ts";
import { hashValue } from "../formats/hash.ts";
import { VERSION } from "../formats/installation.ts";
import { type EventOf, eventsOf, type JournalEvent, sinceRestart } from "../formats/journal.ts";
import { isObject, parseJson } from "../formats/json.ts";
import { sum } from "../formats/numbers.ts";
import { summarize } from "../formats/result.ts";
import { isScripted, SCRIPTED_NOTICE } from "../report/report.ts";

interface AtifStep {
  source: "system" | "user" | "agent";
  message: string;
  tool_calls?: ReturnType<typeof toolCall>[];
  observation?: { results: { source_call_id?: string; content: string }[] };
  [more: string]: unknown;
}

/**
 * One trial in Harbor's Agent Trajectory Interchange Format. Outputs are the journal's, before any cap. Of a trial that
 * was restarted, it is the run that made the patch.
 */
export function toAtif(journal: readonly JournalEvent[], { model, agent }: TrialConfig) {
  const events = sinceRestart(journal);
  const steps: (AtifStep & { timestamp: string })[] = [];
  for (const event of events) {
    const timestamp = new Date(event.at).toISOString();
    steps.push(...stepsOf(event).map((step) => ({ timestamp, ...step })));
    if (event.type !== "action") continue;
    // An outside agent's calls may overlap, so the caller need not be the last step.
    const caller = steps.findLast((step) => step.tool_calls?.some((call) => call.tool_call_id === event.tool_call));
    if (!caller) continue;
    caller.observation ??= { results: [] };
    caller.observation.results.push({ source_call_id: event.tool_call, content: event.output });
  }
  const calls = eventsOf(events, "call");
  const total = (kind: "input" | "output" | "cached_input") =>
    known(sum(calls.map(({ usage }) => usage?.[kind] ?? Number.NaN)));
  const result = summarize(journal);
  return {
    schema_version: "ATIF-v1.8",
    session_id: eventsOf(journal, "open")[0]?.trial,
    agent: { ...identityOf(agent), model_name: model.name },
    notes: isScripted(model.name) ? SCRIPTED_NOTICE : undefined,
    steps: steps.map((step, index) => ({ step_id: index + 1, ...step })),
    final_metrics: {
      total_prompt_tokens: total("input"),
      total_completion_tokens: total("output"),
      total_cached_tokens: total("cached_input"),
      total_cost_usd: result?.cost,
      total_steps: steps.length,
    },
    extra: {
      exit_reason: result?.exit_reason,
      outcome: result?.outcome,
      resolved: result?.resolved,
      restarts: result?.restarts || undefined,
    },
  };
}

function identityOf(agent: TrialConfig["agent"]) {
  if (!agent) return { name: "swetrial", version: VERSION };
  if ("name" in agent) return { name: agent.name, version: agent.version };
  return { name: "command", version: hashValue(agent).slice(0, 12), extra: { command: agent.command } };
}

function stepsOf(event: JournalEvent): AtifStep[] {
  switch (event.type) {
    case "start":
      return [
        { source: "system", message: event.system },
        { source: "user", message: event.task },
      ];
    case "message":
      return [{ source: event.role, message: event.text }];
    case "call":
      return [callStep(event)];
    case "compaction":
    case "trim":
      return [
        {
          source: "system",
          message: "The history was replaced.",
          observation: { results: [{ content: event.text }] },
          extra: { context_management: { type: "compaction", boundary: "replace" } },
        },
      ];
    default:
      return [];
  }
}

function callStep({ reply, usage, cost, purpose }: EventOf<"call">): AtifStep {
  const tokens = usage && {
    prompt_tokens: usage.input,
    completion_tokens: usage.output,
    cached_tokens: usage.cached_input,
  };
  return {
    source: "agent",
    message: reply.text,
    reasoning_content: reply.reasoning || undefined,
    tool_calls: reply.tool_calls.length > 0 ? reply.tool_calls.map(toolCall) : undefined,
    metrics: { ...tokens, cost_usd: cost },
    llm_call_count: 1,
    extra: { purpose },
  };
}

/** The format wants an object, which a model does not always send. */
function toolCall(call: ToolCall) {
  const parsed = parseJson(call.arguments);
  const given = isObject(parsed)
    ? { arguments: parsed }
    : { arguments: {}, extra: { malformed_arguments: call.arguments } };
  return { tool_call_id: call.id, function_name: call.name, ...given };
}
