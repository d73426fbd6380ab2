import type { Feature } from "../../src/formats/calls.ts";
import { merged } from "../../src/formats/extra-body.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { isObject } from "../../src/formats/json.ts";
import type { ApiName, ModelConfig } from "../../src/formats/model.ts";
import type { Body, ModelApi, NeutralRequest } from "./api.ts";
import { chat } from "./chat.ts";
import { messages } from "./messages.ts";
import { responses } from "./responses.ts";
import type { Caller, ModelCall } from "./sender.ts";

export const APIS: Record<ApiName, ModelApi> = { chat, responses, messages };

const CLAUDE = /claude|anthropic/i;
const SMALLEST_THINKING_BUDGET = 1024;

/** A request of our own as a call on the arm's API. It follows from the journal, so it is the same after a resume. */
export function callFor(request: NeutralRequest, caller: Caller): ModelCall {
  const { purpose, estimate, max_output_tokens } = request;
  return { purpose, estimate, max_output_tokens, body: (unsupported) => encode(request, caller, unsupported) };
}

function encode(request: NeutralRequest, { key, config, journal }: Caller, unsupported: ReadonlySet<Feature>): Body {
  const { model } = config;
  const api = APIS[model.api];
  const calls = eventsOf(journal.events, "call");
  const claude =
    CLAUDE.test(model.name) || calls.some(({ served }) => served?.claude || CLAUDE.test(served?.model ?? ""));
  // Claude's cache misses when `tool_choice` changes. So a compaction only asks it to call no tool, until it disobeys.
  const disobeyed = calls.some(({ purpose, reply }) => purpose === "compaction" && reply.tool_calls.length > 0);
  const settings = { ...model, cache_key: key, unsupported, claude, forbid_tools: !claude || disobeyed };
  const stream = !unsupported.has("stream");
  const counted = stream && model.api === "chat" && !unsupported.has("stream_options");
  const head = {
    [api.capKey(model, unsupported)]: request.max_output_tokens,
    stream: stream || undefined,
    stream_options: counted ? { include_usage: true } : undefined,
  };
  return withPlan({ ...head, ...api.encode(request, settings) }, model, request.max_output_tokens);
}

/** `body` with all that the plan fixes: the model, its effort and temperature, and `extra_body`. */
export function withPlan(body: Body, model: ModelConfig, cap: number): Body {
  return withThinkingFitted(merged(merged(body, APIS[model.api].planned(model)), model.extra_body), cap);
}

/** Claude refuses a budget for thinking that is not below the output cap, and we may have lowered that cap. */
function withThinkingFitted(body: Body, cap: number): Body {
  const { thinking } = body;
  if (!isObject(thinking) || !(Number(thinking.budget_tokens) >= cap)) return body;
  const budget_tokens = Math.max(SMALLEST_THINKING_BUDGET, Math.floor(cap * 0.75));
  return { ...body, thinking: budget_tokens < cap ? { ...thinking, budget_tokens } : { type: "disabled" } };
}
