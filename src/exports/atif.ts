import { sum } from "../analysis/intervals.ts";
import { known } from "../analysis/trials.ts";
import type { ToolCall } from "../formats/calls.ts";
import { VERSION } from "../formats/installation.ts";
import { type EventOf, eventsOf, type JournalEvent } from "../formats/journal.ts";
import { parseJson } from "../formats/jsonl.ts";
import { summarize } from "../formats/result.ts";
import { isScripted, SCRIPTED_NOTICE } from "../report/report.ts";

interface Step {
  source: "system" | "user" | "agent";
  message: string;
  observation?: { results: { source_call_id?: string; content: string }[] };
  [more: string]: unknown;
}

/** One trial in Harbor's Agent Trajectory Interchange Format. Outputs are the journal's, before any cap. */
export function toAtif(events: readonly JournalEvent[], model: string) {
  const steps: (Step & { timestamp: string })[] = [];
  for (const event of events) {
    const timestamp = new Date(event.at).toISOString();
    steps.push(...stepsOf(event).map((step) => ({ timestamp, ...step })));
    if (event.type !== "action") continue;
    const caller = steps.findLast(({ tool_calls }) => tool_calls);
    if (!caller) continue;
    caller.observation ??= { results: [] };
    caller.observation.results.push({ source_call_id: event.tool_call, content: event.output });
  }
  const calls = eventsOf(events, "call");
  const total = (kind: "input" | "output" | "cached_input") =>
    known(sum(calls.map(({ usage }) => usage?.[kind] ?? Number.NaN)));
  const result = summarize(events);
  return {
    schema_version: "ATIF-v1.8",
    session_id: eventsOf(events, "open")[0]?.trial,
    agent: { name: "swetrial", version: VERSION, model_name: model },
    notes: isScripted(model) ? SCRIPTED_NOTICE : undefined,
    steps: steps.map((step, index) => ({ step_id: index + 1, ...step })),
    final_metrics: {
      total_prompt_tokens: total("input"),
      total_completion_tokens: total("output"),
      total_cached_tokens: total("cached_input"),
      total_cost_usd: result?.cost,
      total_steps: steps.length,
    },
    extra: { exit_reason: result?.exit_reason, outcome: result?.outcome, resolved: result?.resolved },
  };
}

function stepsOf(event: JournalEvent): Step[] {
  switch (event.type) {
    case "start":
      return [
        { source: "system", message: event.system },
        { source: "user", message: event.task },
      ];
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

function callStep({ reply, usage, cost, purpose }: EventOf<"call">): Step {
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
  const isObject = typeof parsed === "object" && parsed !== null && !Array.isArray(parsed);
  const given = isObject ? { arguments: parsed } : { arguments: {}, extra: { malformed_arguments: call.arguments } };
  return { tool_call_id: call.id, function_name: call.name, ...given };
}
